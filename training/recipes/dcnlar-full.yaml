# The large DC-NLAR. It starts as the small one, and its last stage is for a GPU.
base: dcnlar-lite
preset: full
init: dcnlar-lite
reshape: true
learning_rate: 1.2e-3
colour_reuse: 6
stages:
  - {steps: 10000}
  - steps: 13200
    learning_rate: 1.5e-3
    colour_reuse: 1
    frozen_norm: 0
    batches: [[32, 160, 208], [32, 160, 208], [32, 160, 208], [16, 224, 304]]
    mix: {sparse: 0.19, erased: 0.15, real: 0.19, generated: 0.13, stereo: 0.17, real_stereo: 0.03, hidden: 0.07, raw: 0.07}
    scenes: 3000
