"""The SBI paper's two experiments: real hole masks, and overlaid text, on 8-bit disparity maps."""

import argparse
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from benchmarks.inpainting_tools import fsim, total_variation
from dcnlar_ros import Completer
from dcnlar_ros.depth import nearest_fill
from dcnlar_ros.synthetic.render import render
from dcnlar_ros.synthetic.scenes import random_scene
from training.data import VALIDATION_SCENES

TEXT = "Depth cameras leave holes at edges and on dark, shiny and thin things. " * 9


def generated_maps() -> list[np.ndarray]:
    """For choosing settings, which the scored maps must not do."""
    depths = [render(random_scene(np.random.default_rng([3, index]), 370, 460)).depth for index in range(8)]
    return [np.rint(230 * depth.min() / depth).clip(1, 255).astype(np.uint8) for depth in depths]


def text_mask(shape: tuple[int, ...], index: int) -> np.ndarray:
    page = Image.new("1", shape[::-1])
    for line, top in enumerate(range(4, shape[0], 36)):
        start = 7 * index + 23 * line
        ImageDraw.Draw(page).text((4, top), TEXT[start : start + 60], 1, ImageFont.load_default(28), stroke_width=1)
    return np.array(page)


def real_masks(data: Path) -> Callable[[tuple[int, ...], int], np.ndarray]:
    """Masks that training never saw."""
    paths = [path for path in sorted((data / "masks").glob("*.png")) if path.name.startswith(VALIDATION_SCENES)]
    return lambda shape, index: cv2.resize(cv2.imread(str(paths[index % len(paths)]), 0), shape[::-1]) > 127


def on_disparity(completer: Completer) -> Callable[[np.ndarray], np.ndarray]:
    return lambda image: 1 / completer(np.where(image > 0, 1 / np.maximum(image, 1), 0).astype(np.float32)).depth


def opencv(flag: int) -> Callable[[np.ndarray], np.ndarray]:
    return lambda image: cv2.inpaint(image, (image == 0).view(np.uint8), 3, flag)


def psnr(estimate: np.ndarray, truth: np.ndarray) -> float:
    """Over all pixels whose truth is known."""
    return float(10 * np.log10(255**2 / np.mean((estimate.astype(float) - truth)[truth > 0] ** 2)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--generated", action="store_true", help="use generated maps, not Middlebury's")
    options = parser.parse_args()
    paths = sorted((options.data / "middlebury").glob("*.png"))
    maps = generated_maps() if options.generated else [cv2.imread(str(path), 0) for path in paths]
    fills = {
        "SBI `paper`": on_disparity(Completer("sbi", "sbi-paper")),
        "SBI `lite`": on_disparity(Completer("sbi")),
        "DC-NLAR `lite`, blank colour": on_disparity(Completer("dcnlar")),
        "TV": total_variation,
        "Telea": opencv(cv2.INPAINT_TELEA),
        "Navier-Stokes": opencv(cv2.INPAINT_NS),
        "Nearest fill": nearest_fill,
    }
    print("| Method | Real holes: PSNR | FSIM | Text: PSNR | FSIM |\n|---|---|---|---|---|")
    for name, fill in fills.items():
        cells = []
        for mask in (real_masks(options.data), text_mask):
            scores = []
            for index, truth in enumerate(maps):
                estimate = fill(truth * ~mask(truth.shape, index)).clip(0, 255)
                known = nearest_fill(truth)  # FSIM needs whole images, so both get the same filling
                scores.append((psnr(estimate, truth), fsim(np.where(truth > 0, estimate, known), known)))
            cells += ["{:.2f} | {:.4f}".format(*np.mean(scores, 0))]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
