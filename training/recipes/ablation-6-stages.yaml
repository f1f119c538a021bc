base: ablation
architecture: {stages: 6}
