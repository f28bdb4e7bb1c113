"""MMD² itself, for one labelling or many."""

from collections.abc import Iterable
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from .._base.checks import flag
from .._base.seed import Seed, Stream
from .._base.types import Floats, Rng
from .._engine.devices import open_runtime
from .._engine.plan import make_plan
from .._engine.runtime import Runtime
from .._engine.statistics import KernelStatistics
from .._kernels.bank import given_bank
from .._kernels.built_in import Kernel
from .._rows.samples import Samples
from .._units.label_plan import LabelPlan, as_labellings
from .._units.labellings import GivenLabellings, Labellings


def _estimate(
    samples: Samples,
    labellings: Labellings,
    kernels: Kernel | Iterable[Kernel],
    unbiased: bool,
    seed: Seed,
    runtime: Runtime,
) -> Floats:
    unbiased, bank = flag(unbiased, "unbiased"), given_bank(kernels)
    # Without bins the order only picks the origin and unit, and a fixed one makes the result repeatable.
    seed = seed if runtime.engine == "count" else Seed(0)
    order = seed.generator(Stream.ROW_ORDER).permutation(samples.rows)
    plan = make_plan(samples, bank, labellings, runtime, may_approximate=False)
    statistics = KernelStatistics(samples, order, bank, labellings, runtime, plan)
    return statistics.unbiased().values if unbiased else statistics.biased()


@overload
def mmd2(
    x: ArrayLike,
    y: ArrayLike,
    kernel: Kernel,
    unbiased: bool = ...,
    *,
    metric: str = ...,
    progress: bool | None = ...,
    device: str = ...,
    engine: str = ...,
    n_threads: int | None = ...,
    executor: Any = ...,
) -> float: ...
@overload
def mmd2(
    x: ArrayLike,
    y: ArrayLike,
    kernel: Iterable[Kernel],
    unbiased: bool = ...,
    *,
    metric: str = ...,
    progress: bool | None = ...,
    device: str = ...,
    engine: str = ...,
    n_threads: int | None = ...,
    executor: Any = ...,
) -> Floats: ...
def mmd2(
    x: ArrayLike,
    y: ArrayLike,
    kernel: Kernel | Iterable[Kernel],
    unbiased: bool = True,
    *,
    metric: str = "euclidean",
    progress: bool | None = None,
    device: str = "auto",
    engine: str = "auto",
    n_threads: int | None = None,
    executor: Any = None,
) -> float | Floats:
    """Return the squared maximum mean discrepancy between two samples.

    Parameters
    ----------
    x, y : array_like
        The samples, one row per observation. Further axes are flattened.
    kernel : kernel or a list of kernels
    unbiased : bool
        The unbiased estimate leaves out each row's kernel with itself, and is often negative when the
        samples are alike. The biased one keeps those terms.
    metric, progress, device, n_threads, executor
        As for `mmd_fuse`.
    engine : {"auto", "gram", "count"}
        This function never bins distances, so "count" runs the gram engine. "auto" may sweep one column.

    Returns
    -------
    float, or an array with one value per kernel of a list
    """
    samples = Samples.of_two(x, y).under(metric)
    observed = GivenLabellings.of(np.arange(samples.rows)[None] < samples.sizes[0])
    engine = "gram" if engine == "count" else engine
    with open_runtime("MMD²", device, engine, n_threads, progress, executor) as runtime:
        values = _estimate(samples, observed, kernel, unbiased, Seed(0), runtime)[:, 0]
    return float(values[0]) if isinstance(kernel, Kernel) else values


def permuted_mmd2(
    z: ArrayLike,
    labels: ArrayLike | LabelPlan,
    kernels: Kernel | Iterable[Kernel],
    unbiased: bool = True,
    *,
    metric: str = "euclidean",
    rng: Rng = None,
    progress: bool | None = None,
    device: str = "auto",
    engine: str = "auto",
    n_threads: int | None = None,
    executor: Any = None,
) -> Floats:
    """Return MMD² for each kernel under each labelling of pooled rows. Other libraries can build on this.

    Parameters
    ----------
    z : array_like
        The N pooled rows.
    labels : array_like of shape (B, N), or LabelPlan
        True puts a row in the first sample. The sample sizes may differ from one labelling to the next.
    kernels : kernel or a list of K kernels
    unbiased : bool
        As for `mmd2`.
    rng : None, int or numpy.random.Generator
        Picks the rows from which the count engine plans its bins.
    metric, progress, device, n_threads, executor
        As for `mmd_fuse`.
    engine : {"auto", "gram", "count"}
        Distances are binned only with "count".

    Returns
    -------
    ndarray of shape (K, B), float64
    """
    samples = Samples.of_pooled(z).under(metric)
    labellings, seed = as_labellings(labels, samples.rows), Seed.from_rng(rng)
    with open_runtime("MMD²", device, engine, n_threads, progress, executor) as runtime:
        return _estimate(samples, labellings, kernels, unbiased, seed, runtime)
