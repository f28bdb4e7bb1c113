"""Finds columns that are compared although they may tell the samples apart for a trivial reason."""

from .._units.design import log_binomial
from .keys import Split
from .summary import in_each, quote_level
from .table import Table


def giveaways(table: Table, keys: dict[str, str]) -> list[str]:
    """Return a warning about each such column. `keys` says what the keys that were kept look like."""
    warnings: dict[str, str] = {}
    for column in table.columns:
        if column.source not in warnings:
            key = keys.get(column.name)
            if reason := f"looks like {key}" if key else _reason(Split.of(column, table), table):
                remedy = f"To leave it out, pass drop={column.source!r} (--drop)."
                warnings[column.source] = f"Column {column.name!r} {reason}. {remedy}"
    return list(warnings.values())


def _reason(split: Split, table: Table) -> str | None:
    (m, n), x, y, is_category = table.sizes, split.x, split.y, split.column.kind == "category"
    if not len(x) or not len(y):
        odds = log_binomial(m + n, len(x) + len(y)) - log_binomial(m if len(x) else n, len(x) + len(y))
        lacking, other = table.names[::-1] if len(x) else table.names
        reason = f"is missing in every row of {lacking}, but not of {other}"
        return reason if odds >= split.least_odds else None
    texts = [split.column.show(x[0]), split.column.show(y[0])]
    examples = in_each(list(map(quote_level, texts)) if is_category else texts, table.names)
    if x[0] != y[0] and (x == x[0]).all() and (y == y[0]).all() and split.is_beyond_chance:
        return f"only says which sample a row is in: {examples}"
    if is_category and split.has_separate_levels:
        return f"has hardly a value that is in both samples, and may be an identifier: {examples}"
    return None
