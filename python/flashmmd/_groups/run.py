"""The `compare_groups` function."""

from collections.abc import Iterable
from typing import Any

from .._base.checks import one_of, significance_level, whole_number
from .._base.limits import MOST_RESAMPLES
from .._base.remarks import collecting, note
from .._base.seed import Seed, Stream
from .._base.types import Rng
from .._engine.devices import falling_back, open_runtime
from .._kernels.bank import KernelsLike
from .._stats.priors import make_prior
from .._units.permutations import PERMUTE
from .guarding import layouts
from .reading import read_groups
from .result import GroupsResult
from .study import GROUP_CORRECTIONS, Study

_STRATA_NOTE = "The p-values allow for the strata. The distances compare the groups as they are."


def compare_groups(
    data: Any,
    by: Any,
    control: Any = None,
    *,
    columns: str | int | Iterable[str | int] | None = None,
    drop: str | int | Iterable[str | int] | None = None,
    obsm: str | None = None,
    metric: str = "euclidean",
    kernels: KernelsLike = None,
    correction: str = "bh",
    strata: Any = None,
    groups: Any = None,
    permute: str = "auto",
    n_resamples: int | None = None,
    alpha: float = 0.05,
    rng: Rng = None,
    progress: bool | None = None,
    device: str = "auto",
    n_threads: int | None = None,
    executor: Any = None,
) -> GroupsResult:
    """Test whether many groups come from one distribution, or test each of them against a control.

    Parameters
    ----------
    data : table, array or AnnData
        The rows of all the groups, in any form that `compare` takes. A table's columns are standardised,
        unless they are all numbers and `kernels` gives every bandwidth.
    by : a column's name, or a label for each row
        The group that each row belongs to. The columns of AnnData are those of its `obs`.
    control : a value of `by`, optional
        Each other group is tested against this one. Without it, one test asks whether any groups differ, and
        each group is then tested against the more typical half of the groups.
    columns, drop, obsm, metric
        As for `compare`.
    kernels : str, kernel or a list of them, optional
        As for `mmd_fuse`. Bandwidths come from all the rows, and the distances are those of the mean kernel.
    correction : {"bh", "by", "holm"}
        Benjamini and Hochberg's bounds the expected share of false alarms among the groups that differ.
        Benjamini and Yekutieli's does so under any dependence. Holm's bounds the chance of any false alarm.
    strata, groups : a column's name, or a label for each row, optional
        As for `mmd_fuse`. So `groups` names clusters, such as patients, each within one value of `by`.
    permute : {"auto", "batches", "rows"}
        "auto" allows for copies and for rows that follow their neighbours. Either of the others takes the
        rows as they come. Large groups move in random batches in any case.
    n_resamples : int, optional
        The number of permutations in each test. By default each draws as many as its verdict needs, however
        many groups there are, so a small p-value may be only an upper bound.
    alpha, rng, progress, device, n_threads, executor
        As for `mmd_fuse`.

    Returns
    -------
    TestResult
        It also has `names`, `groups`, `distances`, `mmd2` and `reference`, and the methods `plot` and
        `to_html`. With a control, `pvalue` is the smallest adjusted p-value.

    Examples
    --------
    >>> import numpy as np, flashmmd
    >>> rows, by = np.random.default_rng(1).normal(size=(200, 3)), np.repeat(["a", "b", "c", "d"], 50)
    >>> rows[by == "c"] += 1
    >>> [group.name for group in flashmmd.compare_groups(rows, by, "a", rng=0).groups if group.differs]
    ['c']
    """
    seed, alpha, bank = (
        Seed.from_rng(rng),
        significance_level(alpha),
        make_prior(None, kernels, None, None).bank,
    )
    is_guarded = one_of(permute, "permute", PERMUTE) == "auto" and bank.reads_data
    draws = None if n_resamples is None else whole_number(n_resamples, "n_resamples", 1, MOST_RESAMPLES)
    settings = one_of(correction, "correction", GROUP_CORRECTIONS), draws, alpha
    with (
        collecting() as remarks,
        open_runtime("Compare groups", device, "auto", n_threads, progress, executor) as runtime,
    ):
        rows = read_groups(
            data, {"by": by, "strata": strata, "groups": groups}, columns, drop, obsm, metric, bank
        )
        place = None if control is None else rows.group_named(control)
        ways = layouts(rows, place, is_guarded, seed.generator(Stream.BATCHES))
        study = falling_back(runtime, lambda where: Study(rows, ways, bank, place, settings, seed, where))
        if strata is not None:
            note(_STRATA_NOTE)
    return GroupsResult(
        **study.fields,
        **remarks.result_fields(),
        method="Compare groups",
        names=tuple(rows.by.names),
        control=None if place is None else rows.by.names[place],
        correction=correction,
        alpha=alpha,
        enumerated=False,
        sample_sizes=tuple(map(len, rows.members)),
        engine="table",
        seed=seed.value,
    )
