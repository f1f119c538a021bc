# The Gaussian denoiser of section 3.2.4 of the SBI paper.
base: sbi-lite
preset: paper
steps: 6000
learning_rate: 1.2e-3
frozen_norm: 0
loss: denoising
batches: [[12, 40, 40]]
mix: {exact: 1}
validation_frames: 2
