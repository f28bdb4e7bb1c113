"""Sums kernels over pairs of float64 CPU tensors, in the native loops."""

import numpy as np
import torch

from .._engine.devices import open_runtime
from .._engine.frame import Frame
from .._engine.points import Points
from .._kernels.built_in import Measure
from .tiles import Pairs, PairSum

_MOST_COLUMNS = 96  # On wider rows, matrix products are faster where the measure allows them.


def suits(pairs: Pairs) -> bool:
    return pairs.first.is_cpu and (pairs.measure == Measure.L1 or pairs.first.shape[1] <= _MOST_COLUMNS)


def sum_natively(pairs: Pairs, wants_gradient: bool) -> PairSum:
    as_given = Frame(np.zeros(pairs.first.shape[1]), 1.0, False, 1.0)
    a = Points.of(pairs.first.numpy(), as_given)
    b = a if pairs.is_same else Points.of(pairs.second.numpy(), as_given)
    options = (pairs.specs, pairs.is_same, pairs.leave_out_own, wants_gradient)
    with open_runtime("Loss", "cpu", "gram", torch.get_num_threads(), progress=False) as runtime:
        total, in_a, in_b = runtime.runner.sum_and_gradients(a.panels, a.rows, b.panels, b.rows, *options)
    if not wants_gradient:
        return pairs.first.new_tensor(total), None
    to_a, to_b = (torch.from_numpy(panels).transpose(1, 2).flatten(0, 1) for panels in (in_a, in_b))
    return pairs.first.new_tensor(total), (to_a[: a.rows], to_b[: b.rows])
