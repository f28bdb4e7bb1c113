"""The formulas of csrc/core/kernels.hpp in PyTorch's operations, each with its derivative."""

import math

import torch

from .._base.types import KernelSpec
from .._kernels.built_in import _Formula

_FARTHEST = 1000.0  # Beyond this, exp(-t) is 0, which must not meet an infinite factor.


def value_and_slope(spec: KernelSpec, measures: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the kernel and its derivative in the measure, which is arbitrary at a distance of 0."""
    formula, _, scale, shape, offset = spec
    t = measures * scale
    if formula == _Formula.GAUSSIAN:
        value = t.clamp_(max=_FARTHEST).square().mul_(-0.5).exp_()
        return value, t.mul_(value).mul_(-scale)
    if formula == _Formula.MATERN:
        root = math.sqrt(2 * shape)
        s, terms = t.mul_(root).clamp_(max=_FARTHEST), _matern_terms(int(shape))
        slopes = [(i + 1) * higher - terms[i] for i, higher in enumerate([*terms[1:], 0.0])]
        decay = s.neg().exp_()
        return _polynomial(terms, s).mul_(decay), _polynomial(slopes, s).mul_(decay).mul_(root * scale)
    if formula == _Formula.RATIONAL_QUADRATIC:
        spread = t.square().mul_(0.5 / shape)
        value = spread.log1p().mul_(-shape).exp_()
        return value, t.div_(spread.add_(1)).mul_(value).mul_(-scale)
    if formula == _Formula.ENERGY:
        return t.pow(shape).neg_(), t.pow_(shape - 1).mul_(-shape * scale)
    lower = t.add_(offset).pow(shape - 1)
    return t.mul_(lower), lower.mul_(shape * scale)


def _matern_terms(order: int) -> list[float]:
    """Return the coefficients of the polynomial that multiplies exp(-s), the constant first."""
    return [2**i * math.comb(order, i) / math.perm(2 * order, i) for i in range(order + 1)]


def _polynomial(terms: list[float], s: torch.Tensor) -> torch.Tensor:
    value = torch.full_like(s, terms[-1])
    for term in reversed(terms[:-1]):
        value.mul_(s).add_(term)
    return value
