"""Reads weights from the column that `sample_weight=` names."""

from typing import Any

from .._base.remarks import note
from .._base.types import Floats
from .._units.weights import weight_pair
from . import matching
from .adapters import Source, is_table


def read_weight_columns(
    x: Any, y: Any, sample_weight: Any, drop: Any, names: tuple[str, str]
) -> tuple[Any, Any]:
    """Return `sample_weight` with numbers in place of any names, and `drop` with those columns added.

    One name serves both samples, and a sample without that column is unweighted.
    """
    is_one_name = isinstance(sample_weight, str | int)
    pair = [sample_weight] * 2 if is_one_name else list(weight_pair(sample_weight))
    for side, name in enumerate(pair):
        if not isinstance(name, str | int):
            continue
        if not (is_table(x) and is_table(y)):
            raise TypeError(
                f"sample_weight names the column {name!r}, which needs tables. Pass a pair (weights for x, "
                "weights for y), with a weight for each row."
            )
        sources = Source.of(x, names[0]), Source.of(y, names[1])
        matches = matching.match_names(sources[0].names, sources[1].names)
        (match,) = matching.find(matches, [name], "Rows are to be weighted by")
        matching.require_unique([match], names)
        drop = [*([] if drop is None else [drop] if isinstance(drop, str | int) else drop), name]
        if positions := match.positions[side]:
            pair[side] = _numbers(sources[side], positions[0])
        elif is_one_name:
            pair[side] = None
            note(f"{names[side]} has no column {match.name!r}, so its rows have equal weights.")
        else:
            raise ValueError(
                f"{names[side]} has no column {match.name!r} to weight its rows by. Pass None for it."
            )
    return tuple(pair), drop


def _numbers(source: Source, position: int) -> Floats:
    source.rows()  # This checks the table's shape.
    cells = source.read(position)
    if cells.family not in ("number", "boolean", "empty"):
        raise TypeError(
            f"Column {source.names[position]!r} of {source.label} weights the rows, but does not hold plain "
            "numbers. Convert it, or name another column."
        )
    return cells.values
