"""The `compare` function."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from .._checks import warn
from .._engine.runtime import open_runtime
from .._explain.effect import pooled_effect_size
from .._explain.witness import typical_rows
from .._features import Embedding
from .._input import Samples
from .._large.budget import Budget, check_max_pairs
from .._methods.driver import settled_permute
from .._seed import Seed
from .._tables.giveaways import giveaways
from .._types import Rng
from .._units.permutations import Permutations
from .._units.row_labels import read_labels
from .approximate import EFFECT_ROWS, subset_effect_size
from .embedded import EmbeddedResult
from .evidence import AllViews, Viewer
from .kernel_views import bank_of
from .result import CompareResult
from .rows import PooledRows, raw_images, read_input, read_raw_input

_TYPICAL_ROWS = 16
_MOST_ARRAY_COLUMNS_CHECKED = 256  # more are pixels or an embedding, not fields of a record
_STRATA_NOTE = (
    "The p-values allow for the strata. The effect size, the witness and the columns' descriptions compare "
    "the samples as they are."
)
_BUDGET_NOTE = (
    "Every row was used, but each kernel view took {budget}. The p-value is still exact. The witness is "
    "approximate, and the effect size comes from at most {rows:,} random rows of each sample. For the full "
    "test, pass max_pairs=None (--max-pairs all)."
)
_FEATURES_NOTE = (
    "The rows were compared by their features, numbered from 0. The columns, the effect size and the witness "
    "describe those, and a difference that the features do not show goes unseen."
)


def compare(
    x: Any,
    y: Any,
    *,
    columns: str | int | Iterable[str | int] | None = None,
    drop: str | int | Iterable[str | int] | None = None,
    features: Any = None,
    names: tuple[str, str] = ("x", "y"),
    strata: Any = None,
    groups: Any = None,
    permute: str = "auto",
    max_pairs: float | str | None = "auto",
    n_resamples: int | None = None,
    alpha: float = 0.05,
    rng: Rng = None,
    progress: bool | None = None,
    device: str = "auto",
    engine: str = "auto",
    n_threads: int | None = None,
    executor: Any = None,
) -> CompareResult:
    """Do two samples differ, where, and by how much? One exact test of many views of the rows.

    Parameters
    ----------
    x, y : two tables, or two arrays
        Tables (pandas, Polars, Arrow, or dicts of columns) may hold numbers, categories, booleans, dates
        and missing cells, and their columns are matched by name. Arrays hold numbers, one row per
        observation, such as embeddings or images.
    columns, drop : a name or a list of names, optional
        The columns to compare, and those to leave out. An array's columns are named by position, from 0.
    features : callable, PyTorch module or scikit-learn transformer, optional
        As for `mmd_fuse`. It is given the columns that `columns`, `drop`, `strata` and `groups` leave of a
        table. The result's `columns` are then the features, while `witness` still takes original rows.
    names : two strings
        What messages and reports call the samples.
    strata, groups : optional
        As for `mmd_fuse`, or the name of a column, which is then not compared.
    max_pairs : number, "auto" or None
        A budget of pairs of rows for each kernel view, as for `mmd_fuse`; None is the full test. "auto" is
        the full test up to 90,000 rows in all (32,768 without batches), or if `executor`, a CUDA `device` or
        the gram `engine` is asked for. Beyond that it is 192 pairs per row, and at least 100 million. The
        level is exact anyway.
    permute, n_resamples, alpha, rng, progress, device, engine, n_threads, executor
        As for `mmd_fuse`.

    Returns
    -------
    TestResult
        It also has `columns`, `views`, `effect_size`, `typical_rows`, `max_pairs`, `warnings` and `notes`,
        and the methods `witness`, `plot` and `to_html`. It keeps a copy of the rows.

    Examples
    --------
    >>> import numpy as np, flashmmd
    >>> x, y = np.random.default_rng(0).normal(size=(2, 500, 10))
    >>> y[:, 3] *= 1.5
    >>> result = flashmmd.compare(x, y, rng=0)
    >>> [(column.name, column.aspect) for column in result.columns if column.differs]
    [('3', 'spread')]
    """
    limit = check_max_pairs(max_pairs)
    with open_runtime("Compare", device, engine, n_threads, progress, executor) as runtime:
        design, seed = {"strata": strata, "groups": groups}, Seed.from_rng(rng)
        result: Callable[..., CompareResult] = CompareResult
        if features is None:
            rows, design = read_input(x, y, columns, drop, names, design)
            warnings, notes = _giveaways(rows), [*rows.table.notes]
        else:
            raw, design = read_raw_input(x, y, columns, drop, names, design)
            # Bad options should show before the features are made.
            Permutations.of(
                raw.sizes, n_resamples, alpha, seed.value, **design, permute=permute, is_used=False
            )
            embedding = Embedding.of(features, raw, seed, runtime, names)
            rows = PooledRows.of_features(embedding.values, raw.sizes, (names[0], names[1]))
            warnings, notes = [], [_FEATURES_NOTE]
            result = functools.partial(
                EmbeddedResult,
                _embedding=replace(embedding, values=rows.features),  # one copy serves both
                _raw_shape=raw.row_shape,
                _raw_keys=raw.keys,
                _raw_images=raw_images(raw),
            )
        sizes = rows.table.sizes
        parts = dict(zip(rows.table.names, np.split(rows.features, sizes[:1]), strict=True))
        permute = settled_permute(
            permute, Samples({"z": rows.features}, is_streamed=True), bank_of(["laplace"]), limit, runtime
        )
        permutations = Permutations.of(sizes, n_resamples, alpha, seed.value, **design, permute=permute)
        if message := permutations.dependence_warning(parts):
            warnings.append(message)
        for message in warnings:
            warn(message)
        budget = Budget.of(limit, sum(sizes), runtime, permutations.batches is not None)
        found = AllViews.of(Viewer(rows, permutations, budget, runtime))
        with_x, with_y = found.row_means
        runtime.progress.reserve(0)
        clusters = None if groups is None else read_labels(design["groups"], "groups", sizes).codes
        if budget is None:
            effect_size = pooled_effect_size(rows.standardised(), sizes, runtime, clusters)
        else:
            effect_size = subset_effect_size(rows, permutations.seed, runtime, clusters)
            notes.append(_BUDGET_NOTE.format(budget=budget, rows=EFFECT_ROWS))

    if strata is not None:
        notes.append(_STRATA_NOTE)
    if found.pvalue <= permutations.alpha and not found.witness.is_clear:
        notes.append("No kernel tells the samples apart clearly, so the typical rows may be mere chance.")
    # The witness's noise grows as the root of the density, and would drown a rare kind of row.
    typicality = (with_x - with_y) / np.sqrt(np.maximum(with_x / sizes[0] + with_y / sizes[1], 1e-300))
    return result(
        method=permutations.title("Compare"),
        device=found.device,
        engine=found.engine,
        names=rows.table.names,
        columns=found.columns,
        column_adjustment=found.column_adjustment,
        views=found.views,
        effect_size=effect_size,
        witness_kernel=str(found.witness),
        typical_rows=typical_rows(typicality, sizes, _TYPICAL_ROWS),
        max_pairs=None if budget is None else budget.max_pairs,
        extra_resamples=found.extra_resamples,
        warnings=tuple(warnings),
        notes=tuple(notes),
        _witness=found.witness,
        _row_witness=with_x - with_y,
        **permutations.result_fields(found.statistics, found.pvalue),
    )


def _giveaways(rows: PooledRows) -> list[str]:
    is_record = rows.images is None and len(rows.table.columns) <= _MOST_ARRAY_COLUMNS_CHECKED
    if rows.encoding is None and not is_record:
        return []
    return [
        f"{found.reason} To leave it out, pass drop={found.column!r} (--drop on the command line)."
        for found in giveaways(rows.table)
    ]
