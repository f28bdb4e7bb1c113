"""Which column is which pixel."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .._base.types import Ints

if TYPE_CHECKING:
    from .._compare.result import CompareResult


def pixel_columns(result: CompareResult) -> Ints:
    """Positions in `result.columns`, in the shape of one of `result._images`."""
    assert result._images is not None
    given, shown = result._witness.rows.row_shape, result._images.shape[1:]
    positions = np.arange(len(result.columns), dtype=np.int64)
    if len(shown) == 3 and given != shown:  # the channels came first
        return np.moveaxis(positions.reshape(given), 0, -1)
    return positions.reshape(shown)
