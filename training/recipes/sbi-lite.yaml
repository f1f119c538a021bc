# The shipped SBI.
base: dcnlar-lite
method: sbi
steps: 80000
mix: {sparse: 0.05, strokes: 0.14, real: 0.33, generated: 0.2, stereo: 0.16, hidden: 0.08, raw: 0.04}
