"""What a worker's CPU does in one job."""

from collections.abc import Mapping

import numpy as np

from ... import _cpu
from ..._types import Array, Ints, KernelSpec, TermSpec, Words
from ..points import PANEL_ROWS, aligned_empty
from ..span_labels import JobLabels
from .blocks import Block
from .setting import Setting
from .totals import Result

ARRAYS_PER_DISTANCE = 3


def _panels(block: Block, panels: Array) -> Array:
    parts = [panels[span.start // PANEL_ROWS : -(-span.stop // PANEL_ROWS)] for span in block]
    shape = (sum(map(len, parts)), panels.shape[1], PANEL_ROWS)
    return np.concatenate(parts, out=aligned_empty(shape, panels.dtype.type))


def _words(block: Block, labels: JobLabels, runner: _cpu.Runner) -> Words:
    return np.concatenate([labels.of_span(runner, span) for span in block])


def _divide(block: Block) -> int:
    return len(block[0]) if len(block) == 2 else 0


def count(
    setting: Setting,
    block: Block,
    labels: JobLabels,
    panels: Array,
    *,
    binnings: Mapping[int, tuple[_cpu.SlotMap, list[int]]],
    count_both: bool,
) -> Result:
    """For each distance, the two arrays of its histogram and then its counts."""
    runner, rows, divide = setting.cpu(), sum(map(len, block)), _divide(block)
    between = (divide, 1, 1, divide) if divide else None
    counts = runner.count(
        _panels(block, panels), rows, binnings, _words(block, labels, runner), count_both, between
    )
    result: Result = []
    for measure, (_, first_slots) in binnings.items():
        pairs, low_bits = counts.histogram(measure)
        is_narrow = bool(np.add.reduceat(pairs, first_slots).max() <= np.iinfo(np.uint32).max)
        result += [pairs, low_bits, counts.lines(measure, is_narrow)]
    return result


def gram(
    setting: Setting, block: Block, labels: JobLabels, panels: Array, *, specs: list[KernelSpec]
) -> Result:
    runner, rows = setting.cpu(), sum(map(len, block))
    return list(
        runner.gram(_panels(block, panels), rows, specs, _words(block, labels, runner), _divide(block))
    )


def unit_table(
    setting: Setting, units: range, panels: Array, *, rows: int, terms: list[TermSpec], starts: Ints
) -> Result:
    """These units' rows of the table."""
    return list(
        setting.cpu().unit_table(
            np.require(panels, None, ["C", "A"]), rows, terms, starts, units.start, units.stop, 0
        )
    )


def sums_by_row(
    setting: Setting, span: range, panels: Array, *, rows: int, terms: list[TermSpec], starts: Ints
) -> Result:
    aligned = np.require(panels, None, ["C", "A"])
    return list(setting.cpu().sums_by_row(aligned, rows, terms, starts, span.start, min(span.stop, rows)))


def gram_of_matrix(setting: Setting, block: Block, labels: JobLabels, matrix: Array, index: Ints) -> Result:
    runner, rows = setting.cpu(), np.concatenate([index[span.start : span.stop] for span in block])
    return list(runner.gram_of_matrix(matrix, rows, _words(block, labels, runner), _divide(block)))
