"""Checks the loss's arguments, and writes its kernels as plain numbers."""

from collections.abc import Iterable

import torch

from .._base.arrays import LARGEST_EXACT_INTEGER, LARGEST_VALUE, unusable_value
from .._base.types import KernelSpec
from .._kernels.bank import given_bank
from .._kernels.built_in import (
    DISTANCES,
    IMQ,
    Energy,
    Gaussian,
    Kernel,
    Laplace,
    Linear,
    Matern,
    Measure,
    Polynomial,
    RationalQuadratic,
    _Formula,
)
from .._rows.samples import require_same_columns

_DIFFERENTIABLE = (Gaussian, Laplace, IMQ, RationalQuadratic, Matern, Energy, Linear, Polynomial)
_SPEC_LENGTH = 5  # A kernel's spec holds this many numbers.


def differentiable_kernels(kernels: Kernel | Iterable[Kernel]) -> tuple[Kernel, ...]:
    bank = tuple(given_bank(kernels).templates)
    for kernel in bank:
        if type(kernel) not in _DIFFERENTIABLE:  # A subclass may have another formula.
            raise TypeError(
                f"mmd2_loss does not know the derivative of a {type(kernel).__name__} kernel. "
                f"Use {', '.join(kind.__name__ for kind in _DIFFERENTIABLE)}."
            )
    return bank


def kernel_numbers(kernels: Iterable[Kernel], columns: int) -> list[float]:
    """Return the kernels' specs end to end, with each distance kernel's bandwidth in place of its scale."""
    numbers: list[float] = []
    for kernel in kernels:
        formula, measure, scale, shape, offset = kernel._spec(1.0, columns)
        size = (getattr(kernel, "bandwidth", None) or 1.0) if measure in DISTANCES else scale
        # PyTorch's compiler cannot follow float() of an enum.
        numbers += [_Formula(formula).value, Measure(measure).value, size, shape, offset]
    return numbers


def specs_of(numbers: list[float]) -> list[KernelSpec]:
    """Return the specs that `kernel_numbers` wrote."""
    specs = (numbers[start : start + _SPEC_LENGTH] for start in range(0, len(numbers), _SPEC_LENGTH))
    return [
        (int(formula), int(measure), size, shape, offset) for formula, measure, size, shape, offset in specs
    ]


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
    return sample.reshape(len(sample), -1).to(torch.float32 if sample.is_mps else torch.float64)


def require_usable_values(rows: torch.Tensor, name: str, held_integers: bool) -> None:
    sizes = rows.abs()
    largest, limit = sizes.max().item(), min(LARGEST_VALUE, torch.finfo(rows.dtype).max)
    if not largest <= limit:
        row, column = (~(sizes <= limit)).nonzero()[0].tolist()
        raise unusable_value(name, rows[row, column].item(), row, column)
    if held_integers and largest >= LARGEST_EXACT_INTEGER:
        raise ValueError(f"{name} has integers too large for float64. Subtract one offset from x and y.")
