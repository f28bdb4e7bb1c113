"""Before a device's first use in a process, it must reproduce the CPU's answers to a small problem."""

import functools

import numpy as np

from ... import _cpu
from ..._base import machine
from ..._base.gpu import native, open_runner
from ..._base.types import Array
from ..._kernels.built_in import Gaussian, Laplace
from ..._units.labellings import RandomLabellings
from ..frame import Frame
from ..points import Points
from .planes import RoundedKernel, rounded_sums

_ROWS, _MARKED, _COLUMNS, _LABELLINGS = 150, 60, 17, 70


def _differs(found: Array, expected: Array, tolerance: float) -> bool:
    return not (np.abs(found - expected) <= tolerance * np.abs(expected).max()).all()


@functools.cache
def _disagreement(device: int) -> str | None:
    gpu, cpu = open_runner(device), _cpu.Runner(machine.instruction_set(), 1, None)
    rng = np.random.default_rng(0)
    labellings = RandomLabellings(np.arange(_ROWS) < _MARKED, _LABELLINGS, key=1)
    labels, device_labels = (labellings.words(runner, 0, _LABELLINGS) for runner in (cpu, gpu))
    if not np.array_equal(gpu.download(device_labels), labels):
        return "labels"

    rows, origin = rng.standard_normal((_ROWS, _COLUMNS), np.float32), np.zeros(_COLUMNS)
    points = Points.of(rows, Frame(origin, 1.0, True, 1.0))
    on_device = Points(gpu.points(gpu.upload(rows), origin, 1.0, True), _ROWS, points.frame)
    for kernel, limbs, tolerance in ((Gaussian(4), 1, 2e-4), (Laplace(12), 2, 2e-6)):
        specs = points.specs([kernel])
        split, both, moments = cpu.gram(points.panels, _ROWS, specs, labels)
        found = gpu.gram(on_device.panels, _ROWS, specs, device_labels)
        if any(_differs(a, b, 1e-6) for a, b in zip(found, (split, both, moments), strict=True)):
            return "float64 sums"

        rounded = RoundedKernel.of(specs[0], 0, 1, limbs)
        found = rounded_sums(
            [rounded],
            on_device,
            device_labels,
            labellings.marked(),
            lambda p, *rest: gpu.plane_sums(p.panels, p.rows, *rest),
        )
        if any(_differs(a, b, tolerance) for a, b in zip(found, (split, both, moments[:, 0]), strict=True)):
            return "tensor-core sums"

        slot_map = _cpu.SlotMap(1.0, 3.0, 30.0)
        pairs, _ = gpu.slot_histogram(on_device.panels, _ROWS, kernel._measure, 1.0, *slot_map.fine_keys)
        counts = cpu.count(
            points.panels, _ROWS, {kernel._measure: (slot_map, [0])}, labels[:, :0], False, None
        )
        if _differs(
            np.cumsum(pairs, dtype=float), np.cumsum(counts.histogram(kernel._measure)[0], dtype=float), 1e-3
        ):
            return "distance histograms"
    return None


def require_agreement(device: int) -> None:
    if part := _disagreement(device):
        raise RuntimeError(
            f"cuda:{device} ({native().device_name(device)}) failed its self-check: its {part} "
            "differ from the CPU's. Use device='cpu', and please report this with `flashmmd config`."
        )
