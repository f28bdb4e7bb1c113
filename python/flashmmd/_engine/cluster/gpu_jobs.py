"""What a worker's GPU does in one job: a share of the strips, or some rows of the table. It gets all rows."""

from __future__ import annotations

import collections
import contextlib
import os
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from ... import _cpu
from ..._base import gpu
from ..._base.types import Array, Floats, Ints, KernelSpec, TermSpec
from ..._units.span_labels import JobLabels
from ..cuda import table
from ..cuda.planes import Rounding
from ..cuda.rows import DevicePoints
from ..cuda.self_check import require_agreement
from ..frame import Frame
from ..points import Points
from .setting import Setting
from .totals import Result

if TYPE_CHECKING:
    from ... import _cuda

Share = tuple[int, int]  # This is as in csrc/core/tiles.hpp

_jobs_on: collections.Counter[int] = collections.Counter()  # This counts this process's jobs on each device.
_lock = threading.Lock()


@contextlib.contextmanager
def gpu_runner(setting: Setting, device: int | None) -> Iterator[_cuda.Runner]:
    """Open that device, or else this process's least busy one. The process id breaks ties."""
    with _lock:
        if device is None:
            devices = max(gpu.availability()[0], 1)
            device = min(range(devices), key=lambda d: (_jobs_on[d], (d - os.getpid()) % devices))
        runner = gpu.open_runner(device, setting.stop_if_ended)
        require_agreement(device)
        _jobs_on[device] += 1
    try:
        yield runner
    finally:
        with _lock:
            _jobs_on[device] -= 1


def slot_histogram(
    setting: Setting,
    share: Share,
    _labels: JobLabels,
    panels: Array,
    *,
    device: int | None,
    rows: int,
    measure: int,
    slot_map: _cpu.SlotMap,
) -> Result:
    with gpu_runner(setting, device) as runner:
        return list(
            runner.slot_histogram(
                runner.upload(panels), rows, measure, slot_map.factor, *slot_map.fine_keys, share
            )
        )


def gram(
    setting: Setting,
    share: Share,
    labels: JobLabels,
    panels: Array,
    *,
    device: int | None,
    rows: int,
    specs: list[KernelSpec],
    roundings: list[Rounding] | None = None,
) -> Result:
    """Return the sums in float64 or, with `roundings`, on the tensor cores."""
    with gpu_runner(setting, device) as runner:
        points, words = runner.upload(panels), labels.on_gpu(runner)
        if roundings is not None and not gpu.facts(runner.device).has_tensor_cores:
            raise RuntimeError("A worker's GPU is too old to permute rows. Pass permute='batches'.")
        if roundings is None:
            return list(runner.gram(points, rows, specs, words, share))
        return list(runner.plane_sums(points, rows, specs, roundings, words, share))


def gram_of_matrix(
    setting: Setting, share: Share, labels: JobLabels, matrix: Array, index: Ints, *, device: int | None
) -> Result:
    with gpu_runner(setting, device) as runner:
        on_device = runner.upload(np.ascontiguousarray(matrix))
        return list(runner.gram_of_matrix(on_device, index.copy(), labels.on_gpu(runner), share))


def unit_table(
    setting: Setting,
    units: range,
    panels: Array,
    weights: Floats | None = None,
    *,
    device: int | None,
    rows: int,
    frame: Frame,
    terms: list[TermSpec],
    starts: Ints,
) -> Result:
    with gpu_runner(setting, device) as runner:
        points = DevicePoints.uploaded(Points(panels, rows, frame), runner)
        sums, totals = table.unit_table(points, terms, starts.copy(), units, weights)
        return [runner.download(sums), totals]


def sums_by_row(
    setting: Setting,
    span: range,
    panels: Array,
    *,
    device: int | None,
    rows: int,
    frame: Frame,
    terms: list[TermSpec],
    starts: Ints,
) -> Result:
    with gpu_runner(setting, device) as runner:
        points = DevicePoints.uploaded(Points(panels, rows, frame), runner)
        return list(table.sums_by_column(points, points, terms, starts, table.Pairs.DISTINCT, span=span))
