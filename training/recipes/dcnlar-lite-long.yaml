# The shipped dcnlar-lite. The last stage is for a GPU.
base: dcnlar-lite
stages:
  - {steps: 24000}
  - {steps: 9000}
  - {steps: 24000}
  - steps: 32000
    learning_rate: 2e-3
    frozen_norm: 0
    batches: [[32, 160, 208], [32, 160, 208], [32, 160, 208], [16, 224, 304]]
    mix: {sparse: 0.19, erased: 0.15, real: 0.19, generated: 0.13, stereo: 0.17, real_stereo: 0.03, hidden: 0.07, raw: 0.07}
    scenes: 3000
