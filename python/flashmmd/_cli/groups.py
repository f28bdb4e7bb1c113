"""`flashmmd compare --by` on more than two values, or with `--control`."""

import argparse
from typing import Any

from .._base.record import updated
from .._groups.result import GroupsResult
from .._groups.run import compare_groups
from .._tables.text.request import Loaded, listed, quoted


def run_groups(loaded: Loaded, options: argparse.Namespace, settings: dict[str, Any]) -> GroupsResult:
    assert loaded.grouping is not None
    for is_given, option in (
        (options.method != "compare", "--method"),
        ("max_pairs" in options, "--max-pairs"),
        (options.weights is not None, "--weights"),
    ):
        if is_given:
            names = loaded.grouping["by"].names
            raise ValueError(
                f"{option} is for two samples, but {quoted(options.by)} has {len(names):,} values: "
                f"{listed(names)}. Leave it out, or choose two with --values A B and no --control."
            )
    # The labels of an array come as a pair, of which the second is empty.
    design = {"strata": loaded.strata, "groups": loaded.groups}
    design = {name: labels[0] if isinstance(labels, tuple) else labels for name, labels in design.items()}
    settings = settings | design | loaded.grouping | {"correction": options.correction or "bh"}
    result = compare_groups(loaded.x, columns=loaded.columns, drop=loaded.drop, **settings)
    return updated(result, notes=loaded.notes + result.notes)
