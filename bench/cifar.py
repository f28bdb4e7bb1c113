"""CIFAR-10 v CIFAR-10.1 by the protocol of the MMD-FUSE paper, on files that you supply.

python bench/cifar.py test_batch.bin cifar10.1_v4_data.npy [--tests NAME[:OPTION=VALUE,...] ...]

Images are resized to 64 by 64, with pixels from -1 to 1. In each repetition y is all of the second file, and
x an equally large random subset of the first. A test that learns splits these same rows.

CIFAR-10 is by Krizhevsky (2009), and CIFAR-10.1 by Recht, Roelofs, Schmidt and Shankar (2018).
"""

import argparse
import ast
import inspect
import zipfile
from functools import partial
from pathlib import Path

import numpy as np

import common
import flashmmd as fm

RECORD_BYTES = 1 + 3 * 32 * 32  # a label, and then the red, green and blue planes
CHANNELS = (1, 3)


def read_images(path: Path) -> np.ndarray:
    """Bytes of shape (images, channels, height, width). Nothing is unpickled, as that can run code."""
    if path.suffix == ".bin":
        records = np.fromfile(path, np.uint8)
        if not records.size or records.size % RECORD_BYTES or records[::RECORD_BYTES].max() > 9:
            raise ValueError(f"{path} is not a CIFAR-10 binary batch: records of a label and 3,072 pixels.")
        return records.reshape(-1, RECORD_BYTES)[:, 1:].reshape(-1, 3, 32, 32)
    if path.suffix not in (".npy", ".npz"):
        raise ValueError(
            f"{path} is not a .bin, .npy or .npz file. CIFAR-10's Python version is a pickle, which is not "
            "read: use test_batch.bin from its binary version."
        )
    images = _read_numpy(path)
    if images.dtype != np.uint8:
        raise ValueError(f"{path} holds {images.dtype}. Save the pixels as uint8, from 0 to 255.")
    if images.ndim == 3:
        return images[:, None]
    if images.ndim == 4 and images.shape[-1] in CHANNELS:
        return np.moveaxis(images, -1, 1)
    if images.ndim == 4 and images.shape[1] in CHANNELS:
        return images
    raise ValueError(f"{path} has shape {images.shape}, which is no stack of grey or RGB images.")


def _read_numpy(path: Path) -> np.ndarray:
    try:
        with path.open("rb") as file:
            loaded = np.load(file, allow_pickle=False)
            if isinstance(loaded, np.ndarray):
                return loaded
            stacks = [array for array in loaded.values() if array.ndim >= 3]
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise ValueError(f"{path} is damaged, or holds pickled objects. Save a plain uint8 array.") from error
    if len(stacks) != 1:
        raise ValueError(f"{path} holds {len(stacks)} stacks of images. Save exactly one in it.")
    return stacks[0]


def _resizing_matrix(old: int, new: int) -> np.ndarray:
    """Bilinear between pixel centres, and averaging when it shrinks, as in Pillow and torchvision."""
    centres = (np.arange(new) + 0.5) * old / new - 0.5
    weights = np.maximum(0, 1 - np.abs(centres[:, None] - np.arange(old)) / max(1, old / new))
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def prepare(images: np.ndarray, size: int) -> np.ndarray:
    down, across = (_resizing_matrix(old, size) for old in images.shape[2:])
    return np.clip(down @ (images.astype(np.float32) / 127.5 - 1) @ across.T, -1, 1)


def make_sampler(first: np.ndarray, second: np.ndarray | None, rows: int, size: int):
    """Without `second`, both samples are drawn from `first`, and share no image."""
    if rows * (2 if second is None else 1) > len(first):
        raise ValueError(f"The first file's {len(first):,} images are too few. Pass a smaller --rows.")
    if second is not None and rows > len(second):
        raise ValueError(f"The second file has only {len(second):,} images. Pass a smaller --rows.")
    if second is not None and first.shape[1] != second.shape[1]:
        raise ValueError("One file is grey and the other in colour. Convert one of them.")

    def sample(rng):
        order = rng.permutation(len(first))
        y = first[order[-rows:]] if second is None else second[rng.permutation(len(second))[:rows]]
        return prepare(first[order[:rows]], size), prepare(y, size)

    return sample


def find_test(text: str):
    """From a name in flashmmd and its options, such as mmd_fuse:n_resamples=499."""
    name, _, listed = text.partition(":")
    tests = [own for own in fm.__all__ if _is_test(getattr(fm, own))]
    if name not in tests:
        raise ValueError(f"flashmmd has no test named {name!r}. Choose from {', '.join(tests)}.")
    try:
        call = ast.parse(f"test({listed})", mode="eval").body
        options = {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}
        inspect.signature(getattr(fm, name)).bind("x", "y", rng=0, **options)
        if call.args:
            raise ValueError("an option has no name")
    except (SyntaxError, TypeError, ValueError, AttributeError) as error:
        raise ValueError(f"{text}: {error}. Write options as in mmd_test:kernel='laplace'.") from None
    return partial(getattr(fm, name), **options)


def _is_test(value: object) -> bool:
    return inspect.isfunction(value) and {"x", "y", "alpha"} <= set(inspect.signature(value).parameters)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("first", type=Path, help="CIFAR-10's test set: .bin, .npy or .npz")
    parser.add_argument("second", type=Path, help="CIFAR-10.1, likewise")
    parser.add_argument("--tests", nargs="+", default=["mmd_fuse", "mmd_agg", "mmd_test"], metavar="NAME")
    parser.add_argument("--repetitions", type=int, default=1000)
    parser.add_argument("--rows", type=int, help="images in each sample (default: as in the second file)")
    parser.add_argument("--size", type=int, default=64, help="the side to which images are resized")
    parser.add_argument("--control", action="store_true", help="also test the first file against itself")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args(arguments)
    try:
        tests = {text: find_test(text) for text in options.tests}
        first, second = read_images(options.first), read_images(options.second)
        rows = len(second) if options.rows is None else options.rows
        if rows < 2 or min(options.size, options.repetitions) < 1:
            raise ValueError("Each sample needs two images, and --size and --repetitions must be positive.")
        samplers = {"rejection rate": make_sampler(first, second, rows, options.size)}
        if options.control:
            samplers["first file v itself"] = make_sampler(first, None, rows, options.size)
    except (OSError, ValueError) as error:
        parser.error(str(error))

    shape = f"{first.shape[1]} x {options.size} x {options.size}"
    print(f"{rows:,} v {rows:,} images of {shape}, {options.repetitions:,} repetitions")
    common.print_header("test", *samplers)
    for text, test in tests.items():
        # One seed, so that every test meets the same subsets.
        estimate = partial(fm.power, test, n_trials=options.repetitions, rng=options.seed)
        common.print_row(text, *(f"{estimate(sampler).power:.3f}" for sampler in samplers.values()))


if __name__ == "__main__":
    main()
