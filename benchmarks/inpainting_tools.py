"""TV inpainting and the FSIM index. The libraries that have them need torchvision, or a second OpenCV."""

import warnings

import cv2
import numpy as np

from dcnlar_ros.depth import nearest_fill

with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # it recommends an optional FFT library
    from phasepack import phasecong


def total_variation(image: np.ndarray, tolerance: float = 0.01) -> np.ndarray:
    """Minimises isotropic TV subject to the readings, by Chambolle and Pock's primal-dual method.

    It stops when 100 steps move the holes by less than `tolerance` grey levels on average.
    """
    holes = image == 0
    x = nearest_fill(image).astype(np.float32)
    ahead, (px, py) = x.copy(), np.zeros((2, *x.shape), np.float32)
    tau, sigma = holes * np.float32(1.0), np.float32(1 / 8)
    for _ in range(500):
        before = x
        for _ in range(100):
            px[:, :-1] += sigma * (ahead[:, 1:] - ahead[:, :-1])
            py[:-1] += sigma * (ahead[1:] - ahead[:-1])
            length = np.maximum(cv2.magnitude(px, py), 1)
            px /= length
            py /= length
            divergence = px + py
            divergence[:, 1:] -= px[:, :-1]
            divergence[1:] -= py[:-1]
            x = x + tau * divergence
            ahead = x + tau * divergence
        if np.abs(x - before)[holes].mean() < tolerance:
            return x
    raise RuntimeError("TV inpainting did not converge.")


def fsim(first: np.ndarray, second: np.ndarray) -> float:
    """Feature similarity (Zhang et al. 2011) of two images on an 8-bit scale."""

    def features(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        image = image.astype(float)
        congruency = phasecong(image, nscale=4, norient=4, minWaveLength=6, mult=2, sigmaOnf=0.55)[4]
        gradient = np.hypot(cv2.Scharr(image, -1, 1, 0), cv2.Scharr(image, -1, 0, 1)) / 16
        return np.nan_to_num(congruency).mean(0), gradient

    def similarity(a: np.ndarray, b: np.ndarray, constant: float) -> np.ndarray:
        return (2 * a * b + constant) / (a**2 + b**2 + constant)

    (phase_a, gradient_a), (phase_b, gradient_b) = features(first), features(second)
    both = similarity(phase_a, phase_b, 0.85) * similarity(gradient_a, gradient_b, 160)
    return float(np.average(both, weights=np.maximum(phase_a, phase_b)))
