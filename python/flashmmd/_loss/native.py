"""Sums over pairs of float64 CPU tensors, by the native loops."""

import numpy as np
import torch

from .._base.types import Floats
from .._engine.devices import open_runtime
from .._engine.frame import Frame
from .._engine.points import Points
from .._kernels.built_in import Measure
from .pairs import Pairs, PairSum

_MOST_COLUMNS = 96  # beyond it matrix products win, where the measure allows them


def suits(pairs: Pairs) -> bool:
    return pairs.first.is_cpu and (pairs.measure == Measure.L1 or pairs.first.shape[1] <= _MOST_COLUMNS)


def sum_natively(pairs: Pairs, wants_gradient: bool) -> PairSum:
    as_given = Frame(np.zeros(pairs.first.shape[1]), 1.0, False, 1.0)
    a = Points.of(pairs.first.numpy(), as_given)
    b = a if pairs.is_same else Points.of(pairs.second.numpy(), as_given)
    with open_runtime("Loss", "cpu", "gram", torch.get_num_threads(), progress=False) as runtime:
        total, to_a, to_b = runtime.runner.sum_and_gradients(
            a.panels,
            a.rows,
            b.panels,
            b.rows,
            pairs.specs,
            pairs.is_same,
            pairs.leave_out_own,
            wants_gradient,
        )
    gradients = (_as_rows(to_a, a.rows), _as_rows(to_b, b.rows)) if wants_gradient else None
    return pairs.first.new_tensor(total), gradients


def _as_rows(panels: Floats, rows: int) -> torch.Tensor:
    return torch.from_numpy(panels).transpose(1, 2).flatten(0, 1)[:rows]
