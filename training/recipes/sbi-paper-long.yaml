# The denoiser for longer, and then through the loop, which takes a GPU.
base: sbi-paper
scenes: 6000
validation_frames: 7
stages:
  - {steps: 8000, batches: [[8, 112, 144]]}
  - {steps: 5000, batches: [[6, 112, 144]], loss: completion, mix: {masked: 1}, learning_rate: 4e-4, frozen_norm: 1}
