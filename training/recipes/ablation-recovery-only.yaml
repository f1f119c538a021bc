base: ablation
architecture: {nlar: false, consistency: false}
