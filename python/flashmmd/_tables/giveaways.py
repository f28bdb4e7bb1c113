"""Columns that are compared although they may tell the samples apart for a trivial reason."""

from .keys import Split, log_splits
from .summary import quote_level
from .table import Table


def giveaways(table: Table, keys: dict[str, str]) -> list[str]:
    """A warning about each. `keys` has those of the keys that were kept."""
    found: dict[str, str] = {}
    for column in table.columns:
        if column.source in found:
            continue
        reason = (
            f"looks like {keys[column.name]}"
            if column.name in keys
            else _reason(Split.of(column, table), table)
        )
        if reason:
            found[column.source] = (
                f"Column {column.name!r} {reason}. To leave it out, pass drop={column.source!r} (--drop)."
            )
    return list(found.values())


def _reason(split: Split, table: Table) -> str | None:
    (m, n), x, y, names = table.sizes, split.x, split.y, table.names
    if not len(x) or not len(y):
        present = len(x) + len(y)
        odds = log_splits(present, m + n - present) - log_splits(present, (m if len(x) else n) - present)
        lacking, other = names[::-1] if len(x) else names
        return f"is missing in every row of {lacking}, but not of {other}" if odds >= split.needed else None
    texts = [split.column.show(own[0]) for own in (x, y)]
    if split.column.kind == "category":
        texts = [quote_level(text) for text in texts]
    examples = f"{texts[0]} in {names[0]}, {texts[1]} in {names[1]}"
    if x[0] != y[0] and (x == x[0]).all() and (y == y[0]).all() and split.is_beyond_chance:
        return f"only says which sample a row is in: {examples}"
    if split.column.kind == "category" and split.has_separate_levels:
        return f"has hardly a value that is in both samples, and may be an identifier: {examples}"
    return None
