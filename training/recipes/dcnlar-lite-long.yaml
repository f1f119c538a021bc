# The shipped dcnlar-lite.
base: dcnlar-lite
stages: [{steps: 24000}, {steps: 9000}, {steps: 24000}]
