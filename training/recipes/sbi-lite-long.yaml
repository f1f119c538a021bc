# The shipped sbi-lite.
base: sbi-lite
stages:
  - {steps: 44500}
  - {steps: 9000}
  - {steps: 46000, frozen_norm: 0.3}
  - {steps: 3600, learning_rate: 4e-4, frozen_norm: 1}
  - {steps: 22000, frozen_norm: 0.3}
