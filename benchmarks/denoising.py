"""The denoiser of SBI `paper` alone, beside non-local means, on 8-bit disparity maps under Gaussian noise."""

import argparse
from pathlib import Path

import cv2
import numpy as np
import torch

from benchmarks.inpainting import psnr
from dcnlar_ros.depth import nearest_fill
from dcnlar_ros.models.weights import load_weights

SIGMAS = (10, 20, 30)
STRENGTHS = (0.6, 0.8, 1.0, 1.3)  # of non-local means, as multiples of σ. It is scored at its best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--weights", default="sbi-paper")
    options = parser.parse_args()
    maps = [cv2.imread(str(path), 0) for path in sorted((options.data / "middlebury").glob("*.png"))]
    denoiser, rng = load_weights(options.weights)[0].body.denoiser, np.random.default_rng(0)
    print("| σ | Ours | Non-local means |\n|---|---|---|")
    for sigma in SIGMAS:
        scores = []
        for truth in maps:
            noisy = np.rint(nearest_fill(truth) + rng.normal(0, sigma, truth.shape)).clip(0, 255).astype(np.uint8)
            with torch.no_grad():
                centred = torch.tensor((noisy - noisy.mean()) / 255, dtype=torch.float32)
                ours = 255 * denoiser(centred[None, None], torch.tensor(sigma / 255))[0, 0].numpy() + noisy.mean()
            peers = [cv2.fastNlMeansDenoising(noisy, h=strength * sigma) for strength in STRENGTHS]
            scores.append([psnr(each, truth) for each in (ours, *peers)])
        ours, *peers = np.mean(scores, 0)
        print(f"| {sigma} | {ours:.2f} | {max(peers):.2f} |")


if __name__ == "__main__":
    main()
