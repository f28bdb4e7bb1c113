"""Two generators of digits: a GAN, and one that only retouches its training images. Which is better?

python examples/two_generators.py DATA_FOLDER      digits.py describes and credits the data

The retoucher wins on every score, and only the copying test shows why. The GAN was trained on other digits
than those that stand in for the training set here, so it shows what an innocent generator looks like.
"""

import argparse
from pathlib import Path

import numpy as np
from digits import draw_digits

import flashmmd


def retouched(train: np.ndarray, rows: int, rng: np.random.Generator) -> np.ndarray:
    """Random training images, with a little noise in their ink."""
    images = rng.choice(train, rows, replace=False)
    return np.clip(images * rng.normal(1, 0.1, images.shape), 0, 1).astype(np.float32)


def coarse(images: np.ndarray) -> np.ndarray:
    """A stand-in for a network's embedding: the mean of each square of 4 by 4 pixels."""
    return images.reshape(-1, 7, 4, 7, 4).mean(axis=(2, 4)).reshape(-1, 49)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder with mnist_test.npz and mnist_gan.npz")
    parser.add_argument("--rows", type=int, default=1000, help="images from each generator, up to 1,600")
    parser.add_argument("--report", type=Path, help="write a page of the retoucher's suspects here")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    rows, seed = options.rows, options.seed
    train, held_out, gan = draw_digits(options.data, 3 * rows, seed)
    held_out = held_out[:rows]
    generated = {"GAN": gan[:rows], "retoucher": retouched(train, rows, np.random.default_rng(seed))}

    real_moments = flashmmd.fid_moments(coarse(held_out))
    for name, images in generated.items():
        scores = flashmmd.kid(coarse(held_out), coarse(images)), flashmmd.fid(real_moments, coarse(images))
        print(f"Scores of the {name}", *scores, "", sep="\n")

    print(flashmmd.relative_test(held_out, *generated.values(), names=("MNIST", *generated), rng=seed))

    for name, images in generated.items():
        result = flashmmd.copying_test(train, images, held_out, rng=seed)
        print(f"\nDoes the {name} copy?\n{result}")
    if options.report:
        result.to_html(options.report)


if __name__ == "__main__":
    main()
