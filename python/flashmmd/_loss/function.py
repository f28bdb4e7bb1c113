"""Computes MMD² and its gradient from sums over pairs, as one node of PyTorch's graph."""

import math
from collections import defaultdict
from typing import Any

import torch

from .._engine.estimates import mean_terms
from .._engine.frame import SAMPLE_ROWS
from .._kernels.built_in import DISTANCES, Kernel, Linear, Measure, Polynomial
from . import native
from .tiles import Pairs, sum_by_tiles


class Mmd2(torch.autograd.Function):
    """The gradient is found along with the value, which saves a second pass over the pairs.

    It is also an output, so that whatever is differentiated through it comes back here to be refused.
    `once_differentiable` would let it pass for a constant.
    """

    @staticmethod
    def forward(
        rows: torch.Tensor, m: int, kernels: tuple[Kernel, ...], unbiased: bool, wants_gradient: bool
    ) -> tuple[torch.Tensor, torch.Tensor | None]:
        rows, x, y = rows.detach(), slice(0, m), slice(m, None)
        # MMD² is linear in three sums, and so is its gradient. These are their weights.
        in_x, in_y, between = mean_terms(1, 1, 1, m, len(rows) - m, unbiased)
        groups = defaultdict(list)
        for kernel in kernels:
            groups[kernel._measure, _ignores_offsets(kernel)].append(kernel)
        value, gradient = rows.new_zeros(()), torch.zeros_like(rows) if wants_gradient else None
        for (measure, is_centred), group in groups.items():
            framed, unit = _framed(rows, measure) if is_centred else (rows, 1.0)
            specs = [kernel._spec(unit, rows.shape[1]) for kernel in group]
            for first, second, weight in ((x, x, in_x), (y, y, in_y), (x, y, -between)):
                is_same = first == second
                pairs = Pairs(framed[first], framed[second], measure, specs, is_same, is_same and unbiased)
                sum_pairs = native.sum_natively if native.suits(pairs) else sum_by_tiles
                total, slopes = sum_pairs(pairs, wants_gradient)
                value += weight * total
                if gradient is not None and slopes is not None:
                    gradient[first] += slopes[0] * weight / unit
                    gradient[second] += slopes[1] * weight / unit
        if not (value.isfinite() and (gradient is None or gradient.isfinite().all())):
            raise ValueError("The loss or its gradient overflowed. Rescale the data, or use milder kernels.")
        return value, gradient

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[torch.Tensor, ...]) -> None:
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(output[1])

    @staticmethod
    def backward(ctx: Any, of_value: torch.Tensor | None, of_gradient: torch.Tensor | None) -> Any:
        (gradient,) = ctx.saved_tensors  # It is None if only an outer torch.func transform needs it.
        if of_gradient is not None or gradient is None:
            raise NotImplementedError(
                "mmd2_loss has no second derivative. Detach its gradient, or write the loss with a dense "
                "kernel matrix."
            )
        return None if of_value is None else of_value * gradient, None, None, None, None


def _ignores_offsets(kernel: Kernel) -> bool:
    """Return whether its MMD² stays the same when all rows move together."""
    is_linear = isinstance(kernel, Linear) or (isinstance(kernel, Polynomial) and kernel.degree == 1)
    return is_linear or kernel._measure in DISTANCES


def _framed(rows: torch.Tensor, measure: Measure) -> tuple[torch.Tensor, float]:
    """Return the rows about a median, in a unit that keeps squared distances in range, and that unit."""
    sample = rows[:: -(-len(rows) // SAMPLE_ROWS)]
    centred = rows - sample.sort(dim=0).values[len(sample) // 2]
    if measure not in DISTANCES:
        return centred, 1.0
    unit = math.ldexp(0.5, math.frexp(centred.abs().max().item())[1])  # A power of two is exact.
    return centred.div_(unit), unit
