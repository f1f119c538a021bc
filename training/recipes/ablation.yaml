# The whole model of the paper's ablation: its task and its loss, on the lite preset and a small budget.
base: paper
preset: lite
steps: 9000
optimiser: muon
learning_rate: 2e-3
batches: [[4, 112, 144]]
