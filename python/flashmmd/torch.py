"""MMD² as a PyTorch loss."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from ._base.checks import flag
from ._base.extras import require
from ._kernels.built_in import Kernel

if TYPE_CHECKING:
    import torch
else:
    torch = require("torch", "torch", "flashmmd.torch")

from ._loss.arguments import differentiable_kernels, kernel_numbers, pooled_rows
from ._loss.function import pooled_loss

__all__ = ["mmd2_loss"]


def mmd2_loss(
    x: torch.Tensor, y: torch.Tensor, kernels: Kernel | Iterable[Kernel], *, unbiased: bool = True
) -> torch.Tensor:
    """Return the squared maximum mean discrepancy, summed over kernels, with gradients to `x` and `y`.

    Pairs of rows are visited tile by tile, so memory is linear in the number of rows. It works under
    `torch.compile`, `torch.vmap` and `torch.func.grad`.

    Parameters
    ----------
    x, y : Tensor
        The samples, on one device, one row per observation. Further axes are flattened.
    kernels : kernel or a list of kernels
        Any built-in kernels but `Precomputed`. Their parameters are constants.
    unbiased : bool
        As for `flashmmd.mmd2`. The unbiased estimate is often negative when the samples are alike.

    Returns
    -------
    Tensor
        A scalar on the samples' device: float64 if either sample is, and otherwise float32. Where a kernel
        has a corner, as at two equal rows, that pair adds no gradient. A second derivative raises an error.

    Examples
    --------
    >>> import flashmmd, torch
    >>> x, y = torch.tensor([0.0, 1, 2], requires_grad=True), torch.tensor([1.0, 3, 4, 6, 7])
    >>> loss = mmd2_loss(x, y, flashmmd.Gaussian(1))
    >>> loss.backward()
    >>> round(loss.item(), 4), tuple(x.grad.shape)
    (0.1861, (3,))

    References
    ----------
    Li, Swersky and Zemel, Generative Moment Matching Networks, ICML 2015.
    """
    bank, unbiased, rows = differentiable_kernels(kernels), flag(unbiased, "unbiased"), pooled_rows(x, y)
    integers = [not sample.is_floating_point() for sample in (x, y)]
    value: torch.Tensor = pooled_loss(rows, len(x), kernel_numbers(bank, rows.shape[1]), unbiased, integers)
    return value.to(torch.float64 if torch.float64 in (x.dtype, y.dtype) else torch.float32)
