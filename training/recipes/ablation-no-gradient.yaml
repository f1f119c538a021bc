base: ablation
loss: paper-without-gradient
