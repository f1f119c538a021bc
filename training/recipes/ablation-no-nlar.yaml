base: ablation
architecture: {nlar: false}
