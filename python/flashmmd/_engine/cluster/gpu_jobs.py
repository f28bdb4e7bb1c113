"""What a worker's GPU does for one share of the strips. It takes all the rows and labels."""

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
from ..._base.types import Array, Ints, KernelSpec
from ..._units.span_labels import JobLabels
from ..cuda.planes import Rounding
from ..cuda.self_check import require_agreement
from .setting import Setting
from .totals import Result

if TYPE_CHECKING:
    from ... import _cuda

Share = tuple[int, int]  # as in csrc/core/tiles.hpp

_jobs_on: collections.Counter[int] = collections.Counter()  # in this process, by device
_lock = threading.Lock()


@contextlib.contextmanager
def _gpu_runner(setting: Setting, device: int | None) -> Iterator[_cuda.Runner]:
    """On that device, or else on this process's least busy one. The process id breaks ties."""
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
    with _gpu_runner(setting, device) as gpu:
        return list(
            gpu.slot_histogram(gpu.upload(panels), rows, measure, slot_map.factor, *slot_map.fine_keys, share)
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
    """In float64 or, with `roundings`, on the tensor cores."""
    with _gpu_runner(setting, device) as gpu:
        points, words = gpu.upload(panels), labels.on_gpu(gpu)
        if roundings is None:
            return list(gpu.gram(points, rows, specs, words, share))
        return list(gpu.plane_sums(points, rows, specs, roundings, words, share))


def gram_of_matrix(
    setting: Setting, share: Share, labels: JobLabels, matrix: Array, index: Ints, *, device: int | None
) -> Result:
    with _gpu_runner(setting, device) as gpu:
        on_device = gpu.upload(np.ascontiguousarray(matrix))
        return list(gpu.gram_of_matrix(on_device, index.copy(), labels.on_gpu(gpu), share))
