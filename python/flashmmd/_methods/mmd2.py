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
from .._engine.row_sums import fixed_order
from .._engine.runtime import Runtime
from .._engine.statistics import KernelStatistics
from .._engine.table.weighted import WeightedStatistics, weighted_plan
from .._kernels.bank import given_bank
from .._kernels.built_in import Kernel
from .._rows.samples import Samples
from .._units.flips import batch_count, two_sided
from .._units.label_plan import LabelPlan, as_labellings
from .._units.labellings import GivenLabellings, Labellings
from .._units.weights import SampleWeight, read_weights, require_several_rows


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


def _weighted_estimate(
    samples: Samples, weights: Floats, kernels: Kernel | Iterable[Kernel], unbiased: bool, runtime: Runtime
) -> Floats:
    unbiased, bank, (m, n) = flag(unbiased, "unbiased"), given_bank(kernels), samples.sizes
    if unbiased:
        require_several_rows(weights, samples.sizes, "Pass unbiased=False, or use more even weights.")
    counts = [batch_count(m), batch_count(n)]  # Here the batches only share out the work.
    batches = two_sided(
        np.append(np.arange(m) * counts[0] // m, counts[0] + np.arange(n) * counts[1] // n), counts
    )
    plan = weighted_plan(samples, bank, batches, 1, runtime, may_approximate=False)
    statistics = WeightedStatistics(samples, fixed_order(m + n), bank, batches, weights, runtime, plan)
    return statistics.unbiased() if unbiased else statistics.biased()


@overload
def mmd2(
    x: ArrayLike,
    y: ArrayLike,
    kernel: Kernel,
    unbiased: bool = ...,
    *,
    metric: str = ...,
    sample_weight: SampleWeight = ...,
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
    sample_weight: SampleWeight = ...,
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
    sample_weight: SampleWeight = None,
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
    sample_weight : a pair of array_like, optional
        ``(weights for x, weights for y)``, either of which may be None. Each pair then counts by the product
        of its rows' weights. In the biased estimate, a weight of 2 is a row that occurs twice.
    metric, progress, device, n_threads, executor
        As for `mmd_fuse`.
    engine : {"auto", "gram", "count"}
        This function never bins distances, so "count" runs the gram engine. "auto" may sweep one column.

    Returns
    -------
    float, or an array with one value per kernel of a list
    """
    samples = Samples.of_two(x, y).under(metric)
    weights = read_weights(sample_weight, samples.sizes)
    engine = "gram" if engine == "count" else engine
    with open_runtime("MMD²", device, engine, n_threads, progress, executor) as runtime:
        if weights is None:
            observed = GivenLabellings.of(np.arange(samples.rows)[None] < samples.sizes[0])
            values = _estimate(samples, observed, kernel, unbiased, Seed(0), runtime)[:, 0]
        else:
            values = _weighted_estimate(samples, weights, kernel, unbiased, runtime)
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
