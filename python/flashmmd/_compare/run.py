"""The `compare` function."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from .._base.checks import one_of
from .._base.gpu import DeviceInput
from .._base.remarks import collecting, note
from .._base.seed import Seed
from .._base.types import Rng
from .._engine.devices import falling_back, open_runtime
from .._engine.near.budget import check_max_pairs
from .._engine.runtime import Runtime
from .._features import Embedding
from .._rows.annotated import annotated_labels, in_obsm
from .._rows.samples import is_cosine
from .._units.arrangements import Arrangement, arrangements
from .._units.permutations import PERMUTE, Permutations
from .comparison import Comparison
from .reading import checked_names, raw_images, read_features, read_input, read_raw_input
from .result import CompareResult

_FEATURES_NOTE = (
    "The rows were compared by their features, numbered from 0, so the findings describe those. A difference "
    "that the features do not show goes unseen."
)
_COSINE_NOTE = (
    "Each row was scaled to length 1, so the findings describe the scaled rows. A difference in their "
    "lengths alone goes unseen."
)


def compare(
    x: Any,
    y: Any,
    *,
    columns: str | int | Iterable[str | int] | None = None,
    drop: str | int | Iterable[str | int] | None = None,
    features: Any = None,
    obsm: str | None = None,
    metric: str = "euclidean",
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
    """Test whether two samples differ, and say where and by how much. The p-value is exact.

    Parameters
    ----------
    x, y : two tables, or two arrays
        Tables (pandas, Polars, Arrow, or dicts of columns) may hold numbers, categories, booleans, dates
        and missing cells, and their columns are matched by name. Arrays hold numbers, one row per
        observation, such as embeddings or images. They may be sparse matrices, or AnnData, whose `var_names`
        name the columns.
    columns, drop : a name or a list of names, optional
        The columns to compare, and those to leave out. An array's columns are named by position, from 0.
        Keys, such as ids and time stamps, are left out unless `columns` names them.
    features : callable, PyTorch module or scikit-learn transformer, optional
        As for `mmd_fuse`. It is given the columns that `columns`, `drop`, `strata` and `groups` leave of a
        table. The result's `columns` are then the features, while `witness` still takes original rows.
    obsm, metric
        As for `mmd_fuse`. Under "cosine", the findings describe the scaled rows, and a table must hold
        only numbers.
    names : two strings
        What messages and reports call the samples.
    strata, groups : optional
        As for `mmd_fuse`, or the name of a column, which is then not compared.
    max_pairs : number, "auto" or None
        A budget of pairs of rows for each kernel view, as for `mmd_fuse`; None is the full test. "auto" is
        the full test up to 90,000 rows in all (32,768 without batches; more on a GPU), or if `executor`,
        a CUDA `device` or
        the gram `engine` is asked for. Beyond that it is 192 pairs per row, and at least 100 million. The
        level is exact anyway.
    permute, n_resamples, alpha, rng, progress, device, engine, n_threads, executor
        As for `mmd_fuse`.

    Returns
    -------
    TestResult
        It also has `columns`, `pairs`, `separation`, `views`, `effect_size`, `typical_rows` and `max_pairs`,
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
    limit, seed, names = check_max_pairs(max_pairs), Seed.from_rng(rng), checked_names(names)
    strata, groups = (annotated_labels(x, y, labels, names) for labels in (strata, groups))
    (x, y), is_scaled = in_obsm(x, y, obsm, names), is_cosine(metric)
    is_auto, design = one_of(permute, "permute", PERMUTE) == "auto", {"strata": strata, "groups": groups}
    fields: dict[str, Any] = {}
    with (
        collecting() as remarks,
        open_runtime("Compare", device, engine, n_threads, progress, executor) as runtime,
    ):
        if features is None:
            rows, design = read_input(x, y, columns, drop, names, design, is_auto)
            note(*rows.table.notes)
        else:
            raw, design = read_raw_input(x, y, columns, drop, names, design)
            # This checks the options before the features are made, which may take long.
            Permutations.of(
                raw.sizes, n_resamples, alpha, seed.value, **design, permute=permute, is_used=False
            )
            fields["_embedding"], values = Embedding.fit(features, raw, seed, runtime, names)
            rows, fields["_raw_images"] = read_features(values, names), raw_images(raw)
            del values  # `rows` has a copy.
            note(_FEATURES_NOTE)
        if is_scaled:
            rows = rows.unit_length()
            note(_COSINE_NOTE)
        tried = [Arrangement(permute, **design)]
        if is_auto:
            records, identities = rows.records()
            tried = arrangements(records, **design, names=names, identities=identities)
            del records, identities

        def findings(where: Runtime) -> dict[str, Any]:
            comparison = Comparison(rows, design["groups"], limit, n_resamples, alpha, seed, where)
            return comparison.result_fields(tried[0], tried[-1])

        # The linear work is done on a host copy, and the work on pairs where the caller's arrays are.
        home = next((given.device for given in map(DeviceInput.of, (x, y)) if given is not None), None)
        fields |= falling_back(replace(runtime, home=home), findings)
    return CompareResult(**fields, **remarks.result_fields())
