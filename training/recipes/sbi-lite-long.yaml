# The shipped sbi-lite. It takes a GPU.
base: dcnlar-lite-long
method: sbi
mix: {sparse: 0.04, strokes: 0.14, erased: 0.1, real: 0.25, generated: 0.16, stereo: 0.16, real_stereo: 0.03, hidden: 0.06, raw: 0.06}
validation: [nyu500, faults, hidden, margins, erased, stereo, photos, real_stereo, strokes]
