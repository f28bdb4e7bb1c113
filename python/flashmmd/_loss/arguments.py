"""Checks the loss's arguments."""

from collections.abc import Iterable

import torch

from .._base.arrays import LARGEST_EXACT_INTEGER, LARGEST_VALUE, unusable_value
from .._kernels.bank import given_bank
from .._kernels.built_in import (
    IMQ,
    Energy,
    Gaussian,
    Kernel,
    Laplace,
    Linear,
    Matern,
    Polynomial,
    RationalQuadratic,
)
from .._rows.samples import require_same_columns

_DIFFERENTIABLE = (Gaussian, Laplace, IMQ, RationalQuadratic, Matern, Energy, Linear, Polynomial)


def differentiable_kernels(kernels: Kernel | Iterable[Kernel]) -> tuple[Kernel, ...]:
    bank = tuple(given_bank(kernels).templates)
    for kernel in bank:
        if type(kernel) not in _DIFFERENTIABLE:  # A subclass may have another formula.
            raise TypeError(
                f"mmd2_loss does not know the derivative of a {type(kernel).__name__} kernel. "
                f"Use {', '.join(kind.__name__ for kind in _DIFFERENTIABLE)}."
            )
    return bank


def pooled_rows(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    """Return the flat rows in the device's widest dtype, as MMD² is a small difference of large sums."""
    parts = [_flat_rows(x, "x"), _flat_rows(y, "y")]
    if x.device != y.device:
        raise ValueError(f"x is on {x.device} and y is on {y.device}. Move them to the same device.")
    require_same_columns(x, y, tuple(x.shape[1:]), tuple(y.shape[1:]))
    return torch.cat(parts)


def _flat_rows(sample: object, name: str) -> torch.Tensor:
    if not isinstance(sample, torch.Tensor):
        raise TypeError(f"{name} must be a tensor, not {type(sample).__name__}. Use torch.as_tensor({name}).")
    if sample.layout != torch.strided:
        raise TypeError(f"{name} is a sparse tensor. Pass {name}.to_dense().")
    if sample.is_complex():
        raise TypeError(f"{name} holds complex numbers. Pass torch.view_as_real({name}).")
    if sample.ndim == 0 or len(sample) < 2 or sample.numel() == 0:
        raise ValueError(
            f"{name} has shape {tuple(sample.shape)}, but at least two rows and one column are needed."
        )
    rows = sample.reshape(len(sample), -1).to(torch.float32 if sample.is_mps else torch.float64)
    sizes = rows.detach().abs()
    largest, limit = sizes.max().item(), min(LARGEST_VALUE, torch.finfo(rows.dtype).max)
    if not largest <= limit:
        row, column = (~(sizes <= limit)).nonzero()[0].tolist()
        raise unusable_value(name, rows[row, column].item(), row, column)
    if not sample.is_floating_point() and largest >= LARGEST_EXACT_INTEGER:
        raise ValueError(f"{name} has integers too large for float64. Subtract one offset from x and y.")
    return rows
