base: ablation
architecture: {consistency: false}
