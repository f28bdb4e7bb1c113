"""The kernel inception distance."""

import statistics
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.checks import flag, whole_number
from .._base.limits import MOST_ROWS, MOST_SUBSETS
from .._base.seed import Seed, Stream
from .._base.types import Ints, Rng
from .._engine.devices import open_runtime
from .._kernels.built_in import Polynomial
from .._methods.mmd2 import mmd2
from .._rows.samples import Samples
from .kernel_score import kernel_score
from .score import Score

_KERNEL = Polynomial(degree=3, gamma=None, coef0=1)
_SUBSETS = 100  # This many subsets are customary.
_SUBSET_SIZE = 1000  # So is this size.


def kid(
    x: ArrayLike,
    y: ArrayLike,
    *,
    n_subsets: int | None = None,
    subset_size: int | None = None,
    standard_error: bool = True,
    rng: Rng = None,
    progress: bool | None = None,
    device: str = "auto",
    n_threads: int | None = None,
    executor: Any = None,
) -> Score:
    """Return the kernel inception distance: the unbiased MMD² for (x·y / d + 1)³ on rows of d columns.

    It is often negative when the samples are alike.

    Parameters
    ----------
    x, y : array_like
        Embeddings, one row per image. The sample sizes may differ.
    n_subsets, subset_size : int, optional
        By default all rows are used at once. Pass either for the customary mean over random subsets, which
        has the same expectation and more variance. The other is then 100 subsets, or 1000 rows.
    standard_error : bool
        Whether to estimate it. A mean over subsets has none.
    rng : None, int or numpy.random.Generator
        Draws the subsets.
    progress, device, n_threads, executor
        As for `mmd_fuse`. An executor computes the value only, so pass `standard_error=False` with it.

    Returns
    -------
    Score
        With `value`, which `float()` also gives, and `standard_error`. With subsets it also has
        `n_subsets`, `subset_size`, `seed` and `subset_deviation`. The last is the standard deviation between
        subsets, which is customarily quoted after ± but is not a standard error.

    References
    ----------
    Bińkowski, Sutherland, Arbel and Gretton, Demystifying MMD GANs, ICLR 2018.
    """
    seed, standard_error = Seed.from_rng(rng), flag(standard_error, "standard_error")
    if n_subsets is None and subset_size is None:
        placement = {"progress": progress, "device": device, "n_threads": n_threads, "executor": executor}
        return kernel_score("KID", x, y, _KERNEL, standard_error, placement)
    if executor is not None:
        raise ValueError(
            "Subsets are too small to share out. Leave out executor, or n_subsets and subset_size."
        )
    count = whole_number(_SUBSETS if n_subsets is None else n_subsets, "n_subsets", 1, MOST_SUBSETS)
    size = whole_number(_SUBSET_SIZE if subset_size is None else subset_size, "subset_size", 2, MOST_ROWS)
    samples = Samples.of_two(x, y)
    for name, part in samples.parts.items():
        if len(part) < size:
            raise ValueError(
                f"subset_size is {size:,}, but {name} has only {len(part):,} rows. Pass a smaller "
                "subset_size, or leave out n_subsets and subset_size to use all rows."
            )
    first, second = (
        samples.parts.values() if samples.is_sparse else np.split(samples.pooled(), samples.sizes[:1])
    )
    device = f"cuda:{samples.device}" if device == "auto" and samples.device is not None else device
    with open_runtime("KID", device, "auto", n_threads, progress) as runtime:
        values = [
            mmd2(first[in_x], second[in_y], _KERNEL, progress=False, device=device, n_threads=runtime.threads)
            for in_x, in_y in runtime.progress.track(subsets(samples.sizes, count, size, seed), count)
        ]
    return Score(
        name="KID",
        value=statistics.fmean(values),
        standard_error=None,
        sample_sizes=samples.sizes,
        subset_deviation=statistics.pstdev(values),
        n_subsets=count,
        subset_size=size,
        seed=seed.value,
    )


def subsets(sizes: tuple[int, ...], count: int, size: int, seed: Seed) -> Iterator[list[Ints]]:
    """Yield each subset's row numbers within x and within y."""
    rng = seed.generator(Stream.PROBES)
    return ([rng.choice(rows, size, replace=False) for rows in sizes] for _ in range(count))
