# Adapts the shipped weights to the camera of a recording.
base: dcnlar-lite
method: auto
init: shipped
stages: []
steps: 3000
fits_time: true
learning_rate: 3e-4
frozen_norm: 1
# Hidden readings never show what lies in a real hole, so generated scenes keep that from being forgotten.
mix: {raw: 0.6, generated: 0.25, stereo: 0.15}
scenes: 300
validation: [hidden, stereo]
