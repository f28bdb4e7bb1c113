"""Real and generated handwritten digits, for the image examples.

mnist_test.npz is the MNIST test set, by Yann LeCun, Corinna Cortes and Christopher Burges (CC BY-SA 3.0).
mnist_gan.npz holds samples of a Gaussian-mixture GAN by Jules Merigot, Alexandre Ngau and Matteo Sammut
(github.com/jmerigot/GM-GANs, MIT licence). Each has a uint8 array `images` of shape (10000, 28, 28).
"""

from pathlib import Path

import numpy as np


def draw_digits(folder: Path, rows: int, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Real digits, other real digits and generated ones, with pixels from 0 to 1."""
    real, generated = (np.load(folder / f"mnist_{name}.npz")["images"] for name in ("test", "gan"))
    # The GAN's samples were saved with the darker half of the range clipped, so MNIST is mapped alike.
    real = np.clip(2 * real.astype(np.int16) - 255, 0, 255)
    rng = np.random.default_rng(seed)
    first, second = np.split(rng.choice(real, 2 * rows, replace=False), 2)
    third = rng.choice(generated, rows, replace=False)
    return tuple(images.astype(np.float32) / 255 for images in (first, second, third))
