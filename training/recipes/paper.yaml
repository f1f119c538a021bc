# Section 4.1 of the DC-NLAR paper. It needs GPUs, and NYU's 50,000 frames or SUN RGB-D.
method: dcnlar
preset: paper
epochs: 20  # the paper does not say when it stops
optimiser: adam
learning_rate: 1e-3
loss: paper
batches: [[12, 224, 320]]
mix: {paper: 1}
validation: [nyu500]
