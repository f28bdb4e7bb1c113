"""Running each `--method` on loaded samples."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from .._base.arrays import released_chunks
from .._base.extras import frame_columns
from .._base.record import updated
from .._base.remarks import collecting, note
from .._base.scratch import scratch_array
from .._base.sparse import is_sparse
from .._base.types import Array
from .._compare.result import CompareResult
from .._compare.run import compare
from .._methods.agg import mmd_agg
from .._methods.agg_inc import mmd_agg_inc
from .._methods.ctt import actt, ctt
from .._methods.feature_tests import nystrom_test, rff_test
from .._methods.fuse import mmd_fuse
from .._methods.single import mmd_test
from .._rows.annotated import matched_matrices
from .._rows.samples import Samples
from .._stats.result import TestResult
from .._tables.adapters import is_table
from .._tables.encoding import Encoding
from .._tables.matching import match_names, select
from .._tables.pooling import pool_tables, pooled_labels, without_keys
from .._tables.text.request import Loaded

NEAR_LINEAR_TESTS: tuple[Callable[..., TestResult], ...] = (ctt, actt, mmd_agg_inc, nystrom_test, rff_test)
_FULL_TESTS: tuple[Callable[..., TestResult], ...] = (mmd_fuse, mmd_agg, mmd_test)
_KERNEL_TESTS = {test.__name__: test for test in _FULL_TESTS + NEAR_LINEAR_TESTS}
METHODS = ("compare", *_KERNEL_TESTS)


def takes(method: str, argument: str) -> bool:
    return argument in inspect.signature(_KERNEL_TESTS.get(method, compare)).parameters


def run_comparison(loaded: Loaded, settings: dict[str, Any]) -> CompareResult:
    result = compare(
        loaded.x,
        loaded.y,
        columns=loaded.columns,
        drop=loaded.drop,
        names=loaded.names,
        strata=loaded.strata,
        groups=loaded.groups,
        **settings,
    )
    return updated(result, notes=loaded.notes + result.notes)


def run_kernel_test(method: str, loaded: Loaded, settings: dict[str, Any]) -> TestResult:
    design = {name: labels for name in ("strata", "groups") if (labels := getattr(loaded, name)) is not None}
    x, y = loaded.x, loaded.y
    with collecting():
        note(*loaded.notes)
        if is_table(x):
            drop = [*(loaded.drop or ()), *design.values()]
            design = {name: pooled_labels(x, y, column, loaded.names) for name, column in design.items()}
            is_auto = settings["permute"] == "auto"
            table = pool_tables(
                x, y, columns=loaded.columns, drop=drop, names=loaded.names, matches_precision=is_auto
            )
            table = without_keys(table, is_asked=loaded.columns is not None)
            pooled = Encoding.fit(table).standardised([column.values for column in table.columns])
            x, y = np.split(pooled, table.sizes[:1])
            note(*table.notes, "Columns were encoded as numbers and standardised over both samples together.")
        elif loaded.columns or loaded.drop:
            x, y = _chosen_columns(loaded)
        return _KERNEL_TESTS[method](x, y, **design, **settings)


def _chosen_columns(loaded: Loaded) -> list[Array]:
    names = list(map(str, range(Samples.of_two(loaded.x, loaded.y, is_streamed=True).columns)))
    names = frame_columns(loaded.x) or frame_columns(loaded.y) or names  # These are an AnnData's variables.
    chosen = select(match_names(names, names), loaded.columns, loaded.drop)
    kept, copies = sorted(at for match in chosen for at in match.positions[0]), []
    for part in matched_matrices({"x": loaded.x, "y": loaded.y}):
        if is_sparse(part):
            copies.append(part[:, kept])
            continue
        copies.append(scratch_array((len(part), len(kept)), part.dtype))
        for chunk in released_chunks(part):
            copies[-1][chunk] = part[chunk].reshape(-1, len(names))[:, kept]
    return copies
