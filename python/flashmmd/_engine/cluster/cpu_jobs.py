"""What a worker's CPU does in one job."""

from collections.abc import Mapping

import numpy as np

from ... import _cpu
from ..._base.types import Array, Floats, Ints, KernelSpec, TermSpec, Words
from ..._units.span_labels import JobLabels
from ..points import PANEL_ROWS, aligned_empty
from .setting import Setting
from .tiles import Tile
from .totals import Result

ARRAYS_PER_DISTANCE = 3  # `count` returns this many.


def _panels(tile: Tile, panels: Array) -> Array:
    parts = [panels[span.start // PANEL_ROWS : -(-span.stop // PANEL_ROWS)] for span in tile]
    shape = (sum(map(len, parts)), panels.shape[1], PANEL_ROWS)
    return np.concatenate(parts, out=aligned_empty(shape, panels.dtype.type))


def _words(tile: Tile, labels: JobLabels, runner: _cpu.Runner) -> Words:
    return np.concatenate([labels.of_span(runner, span) for span in tile])


def _divide(tile: Tile) -> int:
    return len(tile[0]) if len(tile) == 2 else 0


def count(
    setting: Setting,
    tile: Tile,
    labels: JobLabels,
    panels: Array,
    *,
    binnings: Mapping[int, tuple[_cpu.SlotMap, list[int]]],
    count_both: bool,
) -> Result:
    """Return, for each distance, the two arrays of its histogram and then its counts."""
    runner, rows, divide = setting.cpu(), sum(map(len, tile)), _divide(tile)
    between = (divide, 1, 1, divide) if divide else None
    words = _words(tile, labels, runner)
    counts = runner.count(_panels(tile, panels), rows, binnings, words, count_both, between)
    result: Result = []
    for measure, (_, first_slots) in binnings.items():
        pairs, low_bits = counts.histogram(measure)
        is_narrow = bool(np.add.reduceat(pairs, first_slots).max() <= np.iinfo(np.uint32).max)
        result += [pairs, low_bits, counts.lines(measure, is_narrow)]
    return result


def gram(
    setting: Setting, tile: Tile, labels: JobLabels, panels: Array, *, specs: list[KernelSpec]
) -> Result:
    runner, rows = setting.cpu(), sum(map(len, tile))
    return list(runner.gram(_panels(tile, panels), rows, specs, _words(tile, labels, runner), _divide(tile)))


def unit_table(
    setting: Setting,
    units: range,
    panels: Array,
    weights: Floats | None = None,
    *,
    rows: int,
    terms: list[TermSpec],
    starts: Ints,
) -> Result:
    """Return these units' rows of the table."""
    aligned = np.require(panels, None, ["C", "A"])
    return list(setting.cpu().unit_table(aligned, rows, terms, starts, units.start, units.stop, 0, weights))


def sums_by_row(
    setting: Setting, span: range, panels: Array, *, rows: int, terms: list[TermSpec], starts: Ints
) -> Result:
    aligned = np.require(panels, None, ["C", "A"])
    return list(setting.cpu().sums_by_row(aligned, rows, terms, starts, span.start, min(span.stop, rows)))


def gram_of_matrix(setting: Setting, tile: Tile, labels: JobLabels, matrix: Array, index: Ints) -> Result:
    runner, rows = setting.cpu(), np.concatenate([index[span.start : span.stop] for span in tile])
    return list(runner.gram_of_matrix(matrix, rows, _words(tile, labels, runner), _divide(tile)))
