"""The test of which of two samples is closer to a reference."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.checks import one_of, significance_level
from .._base.remarks import cannot_tell, collecting
from .._base.seed import Seed, Stream
from .._base.types import Ints, Rng
from .._engine.devices import falling_back, open_runtime
from .._engine.kernel_tables import kernel_tables
from .._kernels.bandwidths import wide_grid
from .._kernels.bank import Grid, KernelsLike, make_bank
from .._rows.samples import Samples
from .._stats.multiplicity import holm
from .._units.arrangements import take_rows
from .gap import Batches
from .reading import PERMUTE, ThreeSamples, home_device, read_three
from .results import RelativeResult

_GRID = Grid(wide_grid, {}, usual_size=8)
_MOST_BATCHES = 128  # With this many in a sample, the standard error is itself good to about 6%.
_FEWEST_BATCHES = 48  # With this many it is good to about 10%, and the table has a seventh of the entries.
_BATCH_ROWS = 16  # Between those limits a batch has this many rows, which fill the engine's vectors.
_FEWEST_ROWS = 20  # With fewer in a sample, the normal approximation gives too many false alarms.


def relative_test(
    reference: Any,
    a: Any,
    b: Any,
    kernels: KernelsLike = None,
    *,
    columns: str | int | Iterable[str | int] | None = None,
    drop: str | int | Iterable[str | int] | None = None,
    features: Any = None,
    names: tuple[str, str, str] = ("reference", "a", "b"),
    permute: str = "auto",
    bandwidths: ArrayLike | None = None,
    n_bandwidths: int | None = None,
    alpha: float = 0.05,
    rng: Rng = None,
    progress: bool | None = None,
    device: str = "auto",
    n_threads: int | None = None,
    executor: Any = None,
) -> RelativeResult:
    """Test which of two samples is closer to a reference, by MMD² for the mean of a bank of kernels.

    The test is two-sided, and its level is asymptotic. With fewer than 20 rows in a sample it cannot tell.

    Parameters
    ----------
    reference, a, b : three tables, or three arrays
        As for `compare`. A table's columns are standardised.
    kernels, bandwidths, n_bandwidths
        As for `mmd_fuse`, but a family gets 8 bandwidths, on a geometric grid.
    columns, drop, features
        As for `compare`.
    names : three strings
        What messages and plots call the samples.
    permute : {"auto", "rows"}
        Nothing is permuted, but "auto" allows for copies, shared rows and dependent neighbours, as in the
        other tests. "rows" takes the rows as they come.
    alpha : float
        The level of the test. The interval has confidence 1 - alpha.
    rng : None, int or numpy.random.Generator
        Draws the batches from which the variance is estimated.
    progress, device, n_threads, executor
        As for `mmd_fuse`.

    Returns
    -------
    TestResult
        `closer` is "a", "b" or None. `statistic` is the gap, MMD²(reference, a) - MMD²(reference, b), so it
        is negative if `a` is closer. `low` and `high` are its interval, `standard_error` is its noise, and
        `mmd2` has both terms. For each of `kernels` there are `kernel_statistics`, `kernel_intervals`,
        `kernel_pvalues` and Holm's `kernel_adjusted_pvalues`. It also has the method `plot`.

    References
    ----------
    Bounliphone, Belilovsky, Blaschko, Antonoglou and Gretton, A Test of Relative Similarity for Model
    Selection in Generative Models, ICLR 2016.

    Examples
    --------
    >>> import numpy as np, flashmmd
    >>> real, a, b = np.random.default_rng(0).normal(size=(3, 200, 5))
    >>> flashmmd.relative_test(real, a + 0.2, b + 0.6, rng=0).closer
    'a'
    """
    given = dict(zip(_checked_names(names), (reference, a, b), strict=True))
    is_auto = one_of(permute, "permute", PERMUTE) == "auto"
    alpha, seed = significance_level(alpha), Seed.from_rng(rng)
    bank = make_bank(kernels, _GRID, bandwidths, n_bandwidths)
    if not bank.reads_data:
        raise ValueError("relative_test needs the rows themselves. Use a BlockKernel for a Precomputed one.")
    with (
        collecting() as remarks,
        open_runtime("Relative test", device, "auto", n_threads, progress, executor) as runtime,
    ):
        three = read_three(given, columns, drop, features, is_auto, seed, runtime)
        used = _independent_rows(three) if is_auto else three
        samples = Samples({"reference": used.features[0], "others": used.last_two()})
        order = seed.generator(Stream.ROW_ORDER).permutation(samples.rows)
        batch_of_row, sizes = _batches(order, used.sizes)
        tables = falling_back(
            replace(runtime, home=home_device(given)),
            lambda where: kernel_tables(samples, order, batch_of_row, bank, where),
        )
        fields: dict[str, Any] = {"pvalue": 1.0}
        if (fewest := min(used.sizes)) < _FEWEST_ROWS:
            name = three.names[used.sizes.index(fewest)]
            cannot_tell(
                f"{name} has only {fewest} independent rows, but this test needs {_FEWEST_ROWS} in each "
                "sample. Use more rows."
            )
    batches = Batches(sizes)
    with np.errstate(divide="ignore", invalid="ignore"):  # Only the variance of a tiny sample can be 0 / 0.
        whole, *gaps = (batches.gap(sums, tables.rounding) for sums in (tables.sums.mean(0), *tables.sums))
    if fewest >= _FEWEST_ROWS:
        pvalues, (low, high) = np.array([gap.pvalue() for gap in gaps]), whole.interval(alpha)
        fields = {"pvalue": whole.pvalue(), "low": low, "high": high, "standard_error": whole.standard_error}
        fields |= {"kernel_pvalues": pvalues, "kernel_adjusted_pvalues": holm(pvalues)}
        fields["kernel_intervals"] = np.array([gap.interval(alpha) for gap in gaps])
    return RelativeResult(
        method="Relative test",
        statistic=whole.estimate,
        alpha=alpha,
        null_distribution=None,
        enumerated=False,
        permuted=None,
        sample_sizes=three.sizes,
        device=tables.device,
        engine="table",
        seed=seed.value,
        kernels=tables.kernels,
        kernel_statistics=np.array([gap.estimate for gap in gaps]),
        names=three.names,
        closer=("a" if whole.estimate < 0 else "b") if fields["pvalue"] <= alpha else None,
        mmd2=whole.mmd2,
        **fields,
        **remarks.result_fields(),
    )


def _checked_names(names: Any) -> tuple[str, ...]:
    if not (isinstance(names, tuple | list) and len(names) == 3 and all(isinstance(n, str) for n in names)):
        raise TypeError(f"names must be three strings, such as ('real', 'old', 'new'), not {names!r}.")
    if len(set(names)) < 3:
        raise ValueError(f"Two samples have the same name in {names!r}. Give them different names.")
    return tuple(names)


def _independent_rows(three: ThreeSamples) -> ThreeSamples:
    """Return the samples without copies, rows shared with the reference, and rows too near their neighbours.

    Rows that a and b share stay, since they belong to both distributions and only make the gap vary less.
    """
    for other in (1, 2):
        if (kept := three.arrangements((0, other), takes_blocks=False)[-1].rows) is not None:
            chosen = {0: kept[0], other: kept[1]}
            features, records, identities = (
                [take_rows(part, chosen[at]) if at in chosen else part for at, part in enumerate(parts)]
                for parts in (three.features, three.records, three.identities)
            )
            three = replace(three, features=features, records=records, identities=identities)
    return three


def _batches(order: Ints, sizes: tuple[int, ...]) -> tuple[Ints, list[Ints]]:
    """Deal each sample's rows, in this order, into batches. Return each row's batch, and their sizes."""
    sample_of_row, batch_of_row = np.repeat(range(3), sizes)[order], np.empty(len(order), np.int64)
    batch_sizes: list[Ints] = []
    for sample, size in enumerate(sizes):
        count = min(max(size // _BATCH_ROWS, _FEWEST_BATCHES), _MOST_BATCHES)
        dealt = np.arange(size) % min(count, size - 1)  # The engine needs fewer batches than rows.
        batch_of_row[sample_of_row == sample] = sum(map(len, batch_sizes)) + dealt
        batch_sizes.append(np.bincount(dealt))
    return batch_of_row, batch_sizes
