# An SBI whose denoisers are offered no reading, so that depths enter through Eq. 4 alone.
base: sbi-lite
architecture:
  {blind: true, anchored: false, coarse_prefill: true, encoder_widths: [16, 32, 32, 64, 64], decoder_widths: [16, 32, 32, 48]}
init: sbi-lite
reshape: true
stages: [{steps: 40000}, {steps: 4500, learning_rate: 1.2e-4, frozen_norm: 1}]
