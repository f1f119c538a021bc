# The shipped DC-NLAR.
method: dcnlar
preset: lite
steps: 160000
learning_rate: 2e-3
# Whole frames teach the holes that crops are too small for.
batches: [[8, 112, 144], [8, 112, 144], [8, 112, 144], [2, 224, 304]]
mix: {sparse: 0.27, real: 0.33, generated: 0.15, stereo: 0.13, hidden: 0.08, raw: 0.04}
scenes: 2400
validation: [nyu500, faults, hidden, margins, stereo, photos]
