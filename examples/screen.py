"""Screen many groups against a control: which batches of clothes images hold something that does not belong?

The 10,000 images of Fashion-MNIST's test set are dealt at random into a control of 2,000 and 100 batches of
80. In eight batches, three images in ten are then swapped for handwritten digits. Each image becomes its
first 30 principal components, as the cells of a single-cell screen do.

    python examples/screen.py DATA_FOLDER --report screen.html

fashion_mnist_test.npz is by Han Xiao, Kashif Rasul and Roland Vollgraf (MIT licence), and mnist_test.npz by
Yann LeCun, Corinna Cortes and Christopher Burges (CC BY-SA 3.0). Each has a uint8 array `images`.
"""

import argparse
from pathlib import Path

import numpy as np

import flashmmd as fm

CONTROL_ROWS = 2000
BATCH_ROWS = 80
SPOILED_BATCHES = 8
COMPONENTS = 30


def make_screen(
    folder: Path, share: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Return the images' components, each one's batch, and the batches that were spoiled."""
    clothes, digits = (np.load(folder / f"{name}_test.npz")["images"] for name in ("fashion_mnist", "mnist"))
    images = rng.permutation(clothes)
    names = [f"batch {number}" for number in range(1, 1 + (len(images) - CONTROL_ROWS) // BATCH_ROWS)]
    batch = np.repeat(["control", *names], [CONTROL_ROWS, *[BATCH_ROWS] * len(names)])
    spoiled = rng.choice(names, SPOILED_BATCHES, replace=False).tolist()
    swapped = np.concatenate([np.flatnonzero(batch == name)[: round(share * BATCH_ROWS)] for name in spoiled])
    images[swapped] = rng.choice(digits, len(swapped), replace=False)
    # The components come from all the rows without their labels, so the tests stay exact.
    pixels = images.reshape(len(images), -1) / np.float32(255)
    pixels -= pixels.mean(axis=0)
    return pixels @ np.linalg.eigh(pixels.T @ pixels)[1][:, -COMPONENTS:], batch, spoiled


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="holds fashion_mnist_test.npz and mnist_test.npz")
    parser.add_argument(
        "--share", type=float, default=0.3, help="of a spoiled batch's images that are digits"
    )
    parser.add_argument("--report", help="write a heat map and the ranked list to this HTML file")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rows, batch, spoiled = make_screen(options.folder, options.share, np.random.default_rng(options.seed))

    result = fm.compare_groups(rows, batch, control="control", rng=options.seed)
    print(result)
    named = {group.name for group in result.groups if group.differs}
    found = len(named.intersection(spoiled))
    print(f"\nFound {found} of {len(spoiled)} spoiled batches, and accused {len(named) - found} others.")
    if options.report:
        result.to_html(options.report)


if __name__ == "__main__":
    main()
