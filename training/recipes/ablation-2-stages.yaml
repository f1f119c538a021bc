base: ablation
architecture: {stages: 2}
