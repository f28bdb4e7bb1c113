"""The pooled rows on a GPU."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._base.types import Array, Ints
from ..cpu import HostRows
from ..frame import Extent, Frame
from ..points import Points

if TYPE_CHECKING:
    from ... import _cuda


@dataclass(frozen=True)
class DevicePoints(Points):
    """Points whose panels are on a GPU."""

    runner: _cuda.Runner

    @classmethod
    def uploaded(cls, points: Points, runner: _cuda.Runner) -> DevicePoints:
        if isinstance(points, DevicePoints):
            return points
        return cls(runner.upload(np.ascontiguousarray(points.panels)), points.rows, points.frame, runner)

    def on_host(self) -> Points:
        return Points(self.runner.download(self.panels), self.rows, self.frame)

    def take(self, indices: Ints) -> Array:
        return self.subset(indices).on_host().take(np.arange(len(indices)))

    def subset(self, indices: Ints) -> DevicePoints:
        return DevicePoints(self.runner.take(*self.native, indices), len(indices), self.frame, self.runner)

    def span(self, start: int, stop: int) -> DevicePoints:
        return self.subset(np.arange(start, min(stop, self.rows)))


@dataclass(frozen=True)
class UploadedRows(HostRows):
    """Rows with more digits than float64 holds. They are centred on the host, so none is rounded first."""

    runner: _cuda.Runner

    def points(self, frame: Frame) -> Points:
        return DevicePoints.uploaded(super().points(frame), self.runner)


@dataclass(frozen=True)
class DeviceRows:
    array: _cuda.DeviceArray
    dtype: np.dtype[Any]  # The rows would have this type on the host, but the array holds floats.
    runner: _cuda.Runner

    def extent(self, sample: Ints) -> Extent:
        summary, gaps = self.runner.summarise(self.array, sample)
        lowest, highest, median = summary.astype(self.dtype)
        return Extent(lowest, highest, median, gaps)

    def points(self, frame: Frame) -> Points:
        panels = self.runner.points(self.array, frame.origin.astype(np.float64), frame.unit, frame.is_float32)
        return DevicePoints(panels, self.array.shape[0], frame, self.runner)

    def on_host(self) -> Array:
        return self.runner.download(self.array).astype(self.dtype)
