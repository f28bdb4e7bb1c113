"""Rows in the native layout (csrc/core/points.hpp)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.arrays import row_chunks
from .._base.types import Array, Ints, KernelSpec
from .._kernels.built_in import Kernel
from .frame import Frame, subtract

PANEL_ROWS = 16  # A panel holds this many rows, column by column.
_LINE_BYTES = 64  # Panels start at a cache line.


def aligned_empty(shape: tuple[int, int, int], dtype: type[np.floating]) -> Array:
    size = shape[0] * shape[1] * shape[2] * np.dtype(dtype).itemsize
    raw = np.empty(size + _LINE_BYTES, np.uint8)
    start = -raw.ctypes.data % _LINE_BYTES
    return raw[start : start + size].view(dtype).reshape(shape)


@dataclass(frozen=True)
class Points:
    panels: Any  # The shape is (rows / 16, columns, 16), on the host or on a GPU.
    rows: int
    frame: Frame

    @classmethod
    def of(cls, rows: Array, frame: Frame) -> "Points":
        count, columns = rows.shape
        shape = (-(-count // PANEL_ROWS), columns, PANEL_ROWS)
        panels = aligned_empty(shape, np.float32 if frame.is_float32 else np.float64)
        # With a unit that is a power of two, float32 rounds once too.
        stays_narrow = frame.is_float32 and rows.dtype == np.float32 and 2.0**-64 < frame.unit < 2.0**64
        for chunk in row_chunks(count, columns, multiple=PANEL_ROWS):
            framed = rows[chunk] - frame.origin if stays_narrow else subtract(rows[chunk], frame.origin)
            framed *= 1 / frame.unit
            if spare := -len(framed) % PANEL_ROWS:
                framed = np.vstack([framed, np.zeros((spare, columns))])
            first = chunk.start // PANEL_ROWS
            by_panel = framed.reshape(-1, PANEL_ROWS, columns).transpose(0, 2, 1)
            panels[first : first + len(by_panel)] = by_panel
        return cls(panels, count, frame)

    @property
    def columns(self) -> int:
        return int(self.panels.shape[1])

    @property
    def native(self) -> tuple[Any, int]:
        """Return the two arguments by which native code takes these rows."""
        return self.panels, self.rows

    def specs(self, kernels: Sequence[Kernel]) -> list[KernelSpec]:
        return [kernel._spec(self.frame.unit, self.columns) for kernel in kernels]

    def take(self, indices: Ints) -> Array:
        """Return these rows as a (rows, columns) array, in the frame."""
        return np.asarray(self.panels[indices // PANEL_ROWS, :, indices % PANEL_ROWS])

    def subset(self, indices: Ints) -> "Points":
        padded = np.resize(indices, -(-len(indices) // PANEL_ROWS) * PANEL_ROWS)
        panels = self.take(padded).reshape(-1, PANEL_ROWS, self.columns).transpose(0, 2, 1)
        return Points(np.ascontiguousarray(panels), len(indices), self.frame)

    def on_host(self) -> "Points":
        return self

    def span(self, start: int, stop: int) -> "Points":
        """Return consecutive rows without a copy. `start` is a multiple of PANEL_ROWS."""
        stop = min(stop, self.rows)
        return Points(self.panels[start // PANEL_ROWS : -(-stop // PANEL_ROWS)], stop - start, self.frame)
