"""Fits the tests to copies of rows, and to rows that follow their neighbours.

These checks read the labels. So the tests also run on the rows as they come, and the larger p-value counts.
"""

import math

import numpy as np

from .._base.remarks import how_to_undo, note
from .._base.types import Array, Bools, Ints
from .._tables.matching import quoted
from .._units.courses import lie_apart
from .._units.dependence import find_dependence, group_means
from .._units.design import by_first_appearance
from .._units.repeats import Repeats, row_prints
from .._units.serial import spread
from .layout import Layout
from .reading import GroupedRows

_BUCKETS = 8  # Dependence is sought in this many sets of groups, and in the control on its own.
_PERIOD = 4  # A block and its gap together are this many times the reach of the dependence.
_SHORTEST_PERIOD = 2.5  # The period may shrink to this many reaches, to give enough blocks.
_ENOUGH_BLOCKS = 8  # A typical group should have this many.
_GAP = 4 / 3  # A gap is this many reaches long.
_LONG_SERIES = 24  # A set of groups with fewer reaches than this hides some of its dependence.
_HIDDEN_REACH = 1.5  # The true reach is then about this many times the one found.
_THINNING = 2  # Thinning keeps one row in this many times the reach.
_FEWEST_SPACED = 5  # One side needs this many blocks, or thinned rows, as the reach is an estimate.
_APART_ROWS = 4096  # This many rows of each side show whether two sides lie apart.
_APART_COLUMNS = 32  # So do this many columns.
_MANY_GROUPS = 16  # Among so many, one group may seem to lie apart by chance.
_OUTLYING = 7  # It must then lie this many median deviations, or 4.7 standard ones, from the others.
_UNDO = how_to_undo("batches")


def layouts(
    data: GroupedRows, control: int | None, is_guarded: bool, rng: np.random.Generator
) -> list[Layout]:
    """Return the layout of the rows as they come, and a second one if they are not independent."""
    every = np.arange(len(data.by.codes))
    cells = data.by.codes, 0 * every if data.strata is None else data.strata.codes
    atoms, permuted = (every, "rows") if data.clusters is None else (data.clusters.codes, "groups")
    plain = Layout.of(every, atoms, cells, permuted, rng)
    if not is_guarded:
        return [plain]
    rows = np.flatnonzero(~_copies(data, atoms))
    if copies := len(every) - len(rows):
        note(f"{copies:,} rows are copies of others in their group, so each counted once. {_UNDO}")
    if (spaced := _spaced(data, rows, atoms, cells, control)) is not None:
        return [plain, Layout.of(*spaced, cells, "blocks", rng, _FEWEST_SPACED)]
    permuted = "copies" if data.clusters is None else permuted
    return [plain, Layout.of(rows, atoms, cells, permuted, rng)] if copies else [plain]


def outlying_groups(data: GroupedRows) -> Bools:
    """Return a mask of the groups whose means stand out among the groups'. If they are few, any may."""
    if len(data.members) < _MANY_GROUPS:
        return np.ones(len(data.members), np.bool_)
    means = group_means(data.records, np.arange(len(data.by.codes)), data.by.codes)
    deviations = np.abs(means - np.median(means, axis=0))
    return np.asarray((deviations > _OUTLYING * np.median(deviations, axis=0)).any(axis=1))


def lies_apart(data: GroupedRows, group: int, reference: list[int]) -> bool:
    """Return whether a group lies further from some others than the rows of either wander."""
    if data.strata is not None or data.clusters is not None:
        return False
    sides, shape = [], data.records.shape[1:]
    columns = np.unravel_index(spread(math.prod(shape), _APART_COLUMNS), shape) if shape else ()
    for rows in (data.members[group], np.flatnonzero(np.isin(data.by.codes, reference))):
        sides.append(data.records[(rows[spread(len(rows), _APART_ROWS), None], *columns)].T)
    return lie_apart(*sides)


def _copies(data: GroupedRows, atoms: Ints) -> Bools:
    """Return a mask of the rows that were recorded again in their group, unless within one cluster."""
    prints, is_copy = row_prints([data.identities]), np.zeros(len(atoms), np.bool_)
    # Accidental copies keep to a group, and so to either half of the groups. The values of a law do not.
    by_size = sorted(data.members, key=len, reverse=True)
    halves = np.concatenate(by_size[::2]), np.concatenate(by_size[1::2])
    repeats = Repeats.of(prints[np.concatenate(halves)], tuple(map(len, halves)))
    if repeats is None or (found := repeats.copies()) is None:
        return is_copy
    originals = list(map(np.compress, np.split(~found, [len(halves[0])]), halves))
    if not repeats.are_accidents([data.identities] * 2, originals):
        return is_copy
    rows = np.flatnonzero(np.isin(prints, repeats.prints[found]))
    kinds = np.unique(prints[rows], return_inverse=True)[1] * len(data.members) + data.by.codes[rows]
    leaders = rows[np.take(*np.unique(kinds, return_index=True, return_inverse=True)[1:])]
    is_copy[rows] = atoms[rows] != atoms[leaders]
    return is_copy


def _spaced(
    data: GroupedRows, rows: Ints, atoms: Ints, cells: tuple[Ints, Ints], control: int | None
) -> tuple[Ints, Ints] | None:
    """Return the rows to keep and each row's block, or None unless the atoms follow their neighbours."""
    noun, series, item_of_row, first_rows = "rows", data.records, np.arange(len(atoms)), np.arange(len(atoms))
    if data.clusters is not None:
        item_of_row, first_rows = by_first_appearance(atoms)
        noun, series = "clusters", group_means(data.records, np.arange(len(atoms)), item_of_row)
    group = cells[0][first_rows]
    cell = group * (cells[1].max() + 1) + cells[1][first_rows]
    items = np.unique(item_of_row[rows])
    items = items[np.argsort(cell[items], kind="stable")]
    if not (reaches := _reaches(series, items, group, cell, control)).any():
        return None

    starts, counts = np.unique(cell[items], return_index=True, return_counts=True)[1:]
    place, size = np.arange(len(items)) - np.repeat(starts, counts), np.repeat(counts, counts)
    is_dependent = reaches > 0
    reach = int(np.quantile(reaches[is_dependent], 0.5, method="higher"))  # The largest is often a fluke.
    lengths = np.bincount(group[items], minlength=len(reaches))[is_dependent]
    if max(lengths.max(), lengths.sum() / _BUCKETS) < _LONG_SERIES * reach:
        reach = math.ceil(_HIDDEN_REACH * reach)
    # Blocks of dependent rows would differ from those of independent ones, even if the rows are alike.
    if is_dependent.mean() > 0.5 and (control is None or is_dependent[control]):
        wanted = np.median(np.bincount(group[items])) // _ENOUGH_BLOCKS
        period = max(3, int(np.clip(wanted, _SHORTEST_PERIOD * reach, _PERIOD * reach)))
        length, offset = period - int(_GAP * reach), place % period
        is_kept = (offset < length) & (place - offset + length <= size)
        remedy = f"blocks of {length:,} {noun} were permuted, with gaps between them"
        note(f"The {noun} of the groups follow their neighbours, so {remedy}. {_UNDO}")
    else:
        step = _THINNING * reach + 1
        offset, is_kept = 0 * place, (place % step == 0) | ~is_dependent[group[items]]
        names = quoted(data.by.names[at] for at in np.flatnonzero(is_dependent))
        note(f"The {noun} of {names} follow their neighbours, so the tests took one in {step:,}. {_UNDO}")
    blocks = np.full(len(group), -1)
    blocks[items[is_kept]] = (np.cumsum(offset == 0) - 1)[is_kept]
    return rows[blocks[item_of_row[rows]] >= 0], blocks[item_of_row]


def _reaches(series: Array, items: Ints, group: Ints, cell: Ints, control: int | None) -> Ints:
    """Return for each group how far its items depend on each other, or 0. They are listed cell by cell."""
    counts = np.bincount(group[items], minlength=int(group.max()) + 1)
    others = np.flatnonzero((counts > 1) & (np.arange(len(counts)) != control))
    buckets = [bucket for bucket in np.array_split(others, _BUCKETS - (control is not None)) if len(bucket)]
    buckets += [np.array([control])] if control is not None and counts[control] > 1 else []
    reaches = np.zeros(len(counts), np.int64)
    for at in range(0, len(buckets) if len(buckets) > 1 else 0, 2):
        pair = buckets[at], buckets[(at + 1) % len(buckets)]
        orders = [items[np.isin(group[items], bucket)] for bucket in pair]
        if dependence := find_dependence([series] * 2, orders, [cell] * 2):
            for bucket, shows_it in zip(pair, dependence.samples, strict=True):
                reaches[bucket] = np.maximum(reaches[bucket], dependence.reach * shows_it)
    return reaches
