# The second stage of sbi-lite-long, without the x-step and b. Give it the first stage's weights as --init.
base: sbi-lite
architecture: {consistency: false}
reshape: true
steps: 9000
