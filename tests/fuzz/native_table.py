"""The drivers for the table engine. Importing this adds them to those of `native`."""

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from flashmmd import _cpu

from .arguments import DOT, L1, L2, Points, draw_bank, draw_marks, words_of
from .native import _assert_close, _kernel_values, _measures, driver


def _draw_term(case, points, measure):
    """Its description, and its features for every two rows."""
    kernel = draw_bank(case, points.columns, measure)[0]
    kind, measures = 0 if measure == DOT else case.number(0, 2), _measures(*[points.values] * 2, measure)
    t = measures**2 if measure == L2 else measures
    if kind == 0:
        values = _kernel_values(points.values, points.values, [kernel])[0]
        numbers, features = (), [values, values**2]
    elif kind == 1:
        numbers = rate, origin = -1 / points.columns, case.pick(0.0, 1.0)
        features = [2 ** (rate * t) - origin, 4 ** (rate * t)]
    else:
        numbers = top, gain, shift, takes_root = (
            2.0,
            4.0 * points.columns,
            1.0 * points.columns,
            case.pick(0.0, 1.0),
        )
        c = 2 * np.moveaxis(
            chebvander((top - gain / ((measures if takes_root else t) + shift)) / 2, 20), 2, 0
        )
        features = [c[i] * (c[4 * g] if g else 1) for g in range(case.number(1, 6)) for i in range(1, 5)]
    weights = case.rng.normal(size=(case.size(3), len(features)))
    return (kind, points.specs([kernel])[0], numbers, weights), np.array(features) * (1 - np.eye(points.rows))


class _Pass:
    def __init__(self, case):
        self.points = points = Points.draw(case, case.size(300 if case.chance(0.2) else 60))
        measures = case.pick([DOT], [L1], [L2], [L1, L2])
        self.terms, features = zip(
            *(_draw_term(case, points, case.pick(*measures)) for _ in range(case.size(4))), strict=True
        )
        self.features = np.concatenate(features)
        self.outputs = np.concatenate(
            [np.tensordot(t[3], own, 1) for t, own in zip(self.terms, features, strict=True)]
        )
        self.starts = np.sort(
            np.r_[0, case.rng.integers(points.rows + 1, size=case.size(8) - 1), points.rows]
        )
        self.members = (np.arange(points.rows)[:, None] >= self.starts[:-1]) & (
            np.arange(points.rows)[:, None] < self.starts[1:]
        )
        self.arguments = (*points.native, list(self.terms))

    def assert_close(self, found, expected, terms):
        _assert_close(found, expected, 1e-4, 1 + np.abs(terms).sum(axis=(1, 2)).max())


@driver
def unit_table(case):
    drawn = _Pass(case)
    units = len(drawn.starts) - 1
    first, column = case.number(0, units - 1), case.number(0, units)
    stop = case.number(first + 1, units)
    weights = case.pick(
        None, case.rng.normal(size=drawn.points.rows) * (case.rng.random(drawn.points.rows) < 0.9)
    )
    table, totals = case.run("unit_table", *drawn.arguments, drawn.starts, first, stop, column, weights)
    members = drawn.members if weights is None else drawn.members * weights[:, None]
    rows, columns = members[:, first:stop].T, members * (np.arange(units) >= column)
    drawn.assert_close(table, rows @ np.triu(drawn.outputs) @ columns, drawn.outputs)
    drawn.assert_close(totals.T, (rows @ np.triu(drawn.features) @ columns).sum(axis=2), drawn.features)


@driver
def sums_by_row(case):
    drawn = _Pass(case)
    first = case.number(0, drawn.points.rows - 1) // 16 * 16
    stop = case.number(first + 1, drawn.points.rows)
    sums, totals = case.run("sums_by_row", *drawn.arguments, drawn.starts, first, stop)
    drawn.assert_close(sums, drawn.members.T @ drawn.outputs[..., first:stop], drawn.outputs)
    drawn.assert_close(totals.sum(axis=0), drawn.features[..., first:stop].sum(axis=(1, 2)), drawn.features)


@driver
def sums_of_marked(case):
    drawn = _Pass(case)
    marks, scores = draw_marks(case, drawn.points.rows, 20), case.rng.normal(size=drawn.outputs.shape[:2])
    within, scored = case.run("sums_of_marked", *drawn.arguments, scores, words_of(marks))
    drawn.assert_close(within, (marks @ np.triu(drawn.outputs) * marks).sum(axis=2), drawn.outputs)
    _assert_close(scored, scores @ marks.T, 1e-12)


def _draw_units(case, rows):
    units = case.size(40)
    unit_of_row = case.rng.integers(units, size=rows).astype(np.uint16)
    return unit_of_row, units, np.eye(units)[unit_of_row]


@driver
def near_table(case):
    rows, measure = case.size(700 if case.chance(0.1) else 150), case.pick(L1, L2)
    points = Points(case.rng.integers(4, size=(rows, case.size(6))).astype(float), case.pick("f4", "f8"))
    (unit_of_row, units, members), block_rows = _draw_units(case, rows), case.size(800)
    slot_map, values = _cpu.SlotMap(0.731, 0.5, 8), case.rng.random((case.size(30), 16 * case.size(2)), "f4")
    bin_of_slot = (np.arange(slot_map.size) // 512 % len(values)).astype(np.uint16)
    found = case.run(
        "near_table", *points.native, block_rows, unit_of_row, units, measure, slot_map, bin_of_slot, values
    )
    blocks = np.arange(rows) // block_rows
    by_pair = values.T[:, bin_of_slot[slot_map.slots(_measures(points.values, points.values, measure))]]
    expected = members.T @ np.triu(by_pair * (blocks[:, None] == blocks), 1) @ members
    _assert_close(np.moveaxis(found, 2, 0), expected, 1e-3)


@driver
def count_cells(case):
    size, rows = case.size(256), case.size(500)
    cells, (unit_of_row, units, members) = (
        case.rng.integers(size, size=(case.size(4), rows), dtype="u1"),
        _draw_units(case, rows),
    )
    expected = np.eye(size)[cells].transpose(0, 2, 1) @ members
    np.testing.assert_array_equal(case.run("count_cells", cells, size, unit_of_row, units), expected)


@driver
def unit_codes(case):
    codes = case.rng.integers(1024, size=(case.size(3), 64 * case.size(9), 32), dtype=np.uint16)
    unit_of_row, units, members = _draw_units(case, case.size(codes.shape[1]))
    expected = members.T @ codes[:, : len(members)]
    np.testing.assert_array_equal(case.run("unit_codes", codes, unit_of_row, units), expected)
