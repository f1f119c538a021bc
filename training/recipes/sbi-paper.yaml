# The Gaussian denoiser of section 3.2.4 of the SBI paper, and then the same through the loop.
base: sbi-lite
preset: paper
validation: [faults, hidden, stereo, strokes]
validation_frames: 2
stages:
  - {steps: 24000, learning_rate: 1.2e-3, frozen_norm: 0, loss: denoising, batches: [[12, 40, 40]], mix: {exact: 1}}
  - {steps: 7200, learning_rate: 6e-4, frozen_norm: 1, loss: inpainting, batches: [[2, 56, 56]], mix: {masked: 1}}
