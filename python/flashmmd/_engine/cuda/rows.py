"""The pooled rows, for a GPU."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._base import gpu
from ..._base.arrays import LARGEST_VALUE, has_huge_integers, unusable_value
from ..._base.types import Array, Ints
from ..._rows.samples import Samples
from ..cpu import HostRows
from ..frame import Extent, Frame
from ..points import Points

if TYPE_CHECKING:
    from ... import _cuda


@dataclass(frozen=True)
class UploadedRows(HostRows):
    """Host input. It is centred and narrowed on the host, so no wide integer is rounded first."""

    runner: _cuda.Runner

    def points(self, frame: Frame) -> Points:
        points = super().points(frame)
        return replace(points, panels=self.runner.upload(points.panels))


def _inexact_integer(name: str) -> ValueError:
    return ValueError(
        f"{name} has integers of 2**53 or more, which the GPU would round. Subtract their offset, or pass "
        "both samples as NumPy arrays."
    )


@dataclass(frozen=True)
class DeviceRows:
    """Input of which some is on the device already. It stays there."""

    array: _cuda.DeviceArray
    dtype: np.dtype[Any]  # as on the host; the array holds floats
    runner: _cuda.Runner

    @classmethod
    def of(cls, samples: Samples, order: Ints | None, runner: _cuda.Runner) -> DeviceRows:
        sources: dict[str, _cuda.BorrowedTensor | _cuda.DeviceArray] = {}
        dtypes = {}
        for name, part in samples.parts.items():
            if isinstance(part, gpu.DeviceInput):
                tensor = sources[name] = part.borrow(runner)
                dtypes[name] = gpu.dtype_of(tensor)
                continue
            if has_huge_integers(part):
                raise _inexact_integer(name)
            dtypes[name] = np.dtype(np.float32) if part.dtype == np.float16 else part.dtype
            sources[name] = runner.upload(
                np.ascontiguousarray(part.reshape(len(part), -1), gpu.stored_type(part.dtype))
            )
        dtype = np.result_type(*dtypes.values())
        array = gpu.native().DeviceArray(runner, (samples.rows, samples.columns), gpu.stored_type(dtype))
        for name, places in samples.places(order).items():
            position, value = runner.gather(sources[name], places, LARGEST_VALUE, array)
            if position >= 0:
                is_float = dtypes[name].kind == "f"
                raise (
                    unusable_value(name, value, *divmod(position, samples.columns))
                    if is_float
                    else _inexact_integer(name)
                )
        return cls(array, dtype, runner)

    def extent(self, sample: Ints) -> Extent:
        summary, gaps = self.runner.summarise(self.array, sample)
        lowest, highest, median = summary.astype(self.dtype)
        return Extent(lowest, highest, median, gaps)

    def points(self, frame: Frame) -> Points:
        panels = self.runner.points(self.array, frame.origin.astype(np.float64), frame.unit, frame.is_float32)
        return Points(panels, self.array.shape[0], frame)

    def on_host(self) -> Array:
        return self.runner.download(self.array).astype(self.dtype)
