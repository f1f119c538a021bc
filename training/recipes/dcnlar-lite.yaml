# One stage of the small DC-NLAR.
method: dcnlar
preset: lite
steps: 24000
learning_rate: 1.4e-3
frozen_norm: 0.4  # so few frames make noisy statistics
# Whole frames teach the holes that crops are too small for.
batches: [[4, 160, 208], [4, 160, 208], [4, 160, 208], [2, 224, 304]]
mix: {sparse: 0.19, erased: 0.16, real: 0.2, generated: 0.11, stereo: 0.16, real_stereo: 0.05, hidden: 0.03, raw: 0.1}
scenes: 2400
validation: [nyu500, faults, hidden, margins, erased, stereo, photos, real_stereo]
