# The large DC-NLAR. It starts as the small one.
base: dcnlar-lite
preset: full
init: dcnlar-lite
reshape: true
stages: [{steps: 10000}]
learning_rate: 1.2e-3
colour_reuse: 6
