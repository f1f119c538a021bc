# One stage of the small SBI.
base: dcnlar-lite
method: sbi
steps: 14000
validation: [nyu500, faults, hidden, margins, erased, stereo, photos, real_stereo, strokes]
mix: {sparse: 0.04, strokes: 0.14, erased: 0.1, real: 0.26, generated: 0.17, stereo: 0.14, real_stereo: 0.03, hidden: 0.04, raw: 0.08}
