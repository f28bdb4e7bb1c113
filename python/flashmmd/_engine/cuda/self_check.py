"""Before a device's first use in a process, it must reproduce the CPU's answers to a small problem."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ... import _cpu
from ..._base import machine
from ..._base.gpu import facts, native, open_runner
from ..._base.types import Array, TermSpec
from ..._kernels.built_in import Gaussian, Laplace
from ..._units.labellings import RandomLabellings, pack
from ..cpu import split_and_both
from ..frame import Frame
from ..points import Points
from ..terms import TermKind
from .planes import RoundedKernel, rounded_sums
from .table import Pairs

if TYPE_CHECKING:
    from ... import _cuda

_ROWS = 150  # The problem's sizes are awkward on purpose.
_MARKED = 60
_COLUMNS = 17
_LABELLINGS = 70


def _differs(found: Sequence[Array], expected: Sequence[Array], tolerance: float) -> bool:
    pairs = zip(found, expected, strict=True)
    return not all((np.abs(a - b) <= tolerance * np.abs(b).max()).all() for a, b in pairs)


def _table_differs(gpu: _cuda.Runner, cpu: _cpu.Runner, points: Points, on_device: Points) -> bool:
    gaussian, laplace = points.specs([Gaussian(4), Laplace(12)])
    starts, labels = np.array([0, 7, 64, 65, _ROWS]), pack(np.tri(4, dtype=np.bool_))
    euclidean: list[TermSpec] = [
        (TermKind.MOMENTS, gaussian, (2.0, 120.0, 30.0, 0.0), np.eye(8)),
        (TermKind.EXPONENTIAL, gaussian, (-0.05, 1.0), np.eye(2)),
        (TermKind.EXACT, gaussian, (), np.eye(2)),
    ]
    both = [*euclidean, (TermKind.MOMENTS, laplace, (2.0, 80.0, 20.0, 0.0), np.eye(4))]
    side, rectangles = (
        (*on_device.native, None),
        np.column_stack([starts[:-1], starts[1:], starts[:-1], [_ROWS] * 4]),
    )
    for terms, on_tensor_cores in ((both, False), (euclidean, facts(gpu.device).has_tensor_cores)):
        expected = cpu.unit_table(*points.native, terms, starts, 0, 4, 0)[0]
        tables = gpu.table(side, side, terms, rectangles, starts, Pairs.ASCENDING, on_tensor_cores)[0]
        sums = gpu.permute_tables(tables, gpu.upload(labels))
        if _differs([gpu.download(tables), *sums], [expected, *split_and_both(expected, labels, cpu)], 1e-5):
            return True
    return False


@functools.cache
def _disagreement(device: int) -> str | None:
    """Return the name of what the device gets wrong, or None."""
    gpu, cpu = open_runner(device), _cpu.Runner(machine.instruction_set(), 1, None)
    labellings = RandomLabellings(np.arange(_ROWS) < _MARKED, _LABELLINGS, key=1)
    labels, device_labels = (labellings.words(runner, 0, _LABELLINGS) for runner in (cpu, gpu))
    if not np.array_equal(gpu.download(device_labels), labels):
        return "labels"

    rows, origin = np.random.default_rng(0).standard_normal((_ROWS, _COLUMNS), np.float32), np.zeros(_COLUMNS)
    points = Points.of(rows, Frame(origin, 1.0, True, 1.0))
    on_device = Points(gpu.points(gpu.upload(rows), origin, 1.0, True), _ROWS, points.frame)
    for kernel in (Gaussian(4), Laplace(12)):
        specs = points.specs([kernel])
        split, both, moments = cpu.gram(*points.native, specs, labels)
        if _differs(gpu.gram(*on_device.native, specs, device_labels), (split, both, moments), 1e-6):
            return "float64 sums"

        if facts(device).has_tensor_cores:
            arguments = [RoundedKernel.of(specs[0], 0, 1)], on_device, device_labels, labellings.marked()
            sums = rounded_sums(*arguments, lambda held, *rest: gpu.plane_sums(*held.native, *rest))
            if _differs(sums, (split, both, moments[:, 0]), 2e-6):
                return "tensor-core sums"

        slot_map = _cpu.SlotMap(1.0, 3.0, 30.0)
        pairs, _ = gpu.slot_histogram(*on_device.native, kernel._measure, 1.0, *slot_map.fine_keys)
        counts = cpu.count(*points.native, {kernel._measure: (slot_map, [0])}, labels[:, :0], False, None)
        expected = np.cumsum(counts.histogram(kernel._measure)[0], dtype=float)
        if _differs([np.cumsum(pairs, dtype=float)], [expected], 1e-3):
            return "distance histograms"
    with_ones = np.column_stack([np.ones(_ROWS), rows])
    if _differs(
        [gpu.outer_products(gpu.upload(rows), 0, _ROWS, origin, 1.0)], [with_ones.T @ with_ones], 1e-12
    ):
        return "covariances"
    return "tables" if _table_differs(gpu, cpu, points, on_device) else None


def require_agreement(device: int) -> None:
    if part := _disagreement(device):
        raise native().DeviceError(
            f"cuda:{device} ({facts(device).name}) failed its self-check: its {part} differ from the CPU's. "
            "Use device='cpu', and please report this with `flashmmd config`."
        )
