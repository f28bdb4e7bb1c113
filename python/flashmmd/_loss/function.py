"""Makes the loss one step for PyTorch's autograd, `vmap` and compiler.

The sums read the rows' values and call native code, which no tracer can follow. So they are a registered
operator, whose arguments can only be tensors and plain numbers.
"""

import itertools
from typing import Any

import torch
from torch import Tensor

from .arguments import require_usable_values, specs_of
from .sums import mmd2_and_gradient


def _empty_outputs(rows: Tensor, wants_gradient: bool, *_: Any) -> tuple[Tensor, Tensor]:
    return rows.new_zeros(rows.shape[:-2]), rows.new_zeros(rows.shape if wants_gradient else 0)


def _outputs(
    rows: Tensor, wants_gradient: bool, m: int, kernels: list[float], unbiased: bool, integers: list[bool]
) -> tuple[Tensor, Tensor]:
    """Return a value and a gradient for each matrix of pooled rows. Any leading axes come from `vmap`."""
    values, gradients = _empty_outputs(rows, wants_gradient)
    for index in itertools.product(*map(range, values.shape)):
        pooled, gradient = rows[index].detach().contiguous(), gradients[index] if wants_gradient else None
        require_usable_values(pooled[:m], "x", integers[0])
        require_usable_values(pooled[m:], "y", integers[1])
        values[index] = mmd2_and_gradient(pooled, m, specs_of(kernels), unbiased, gradient)
    return values, gradients


_library: Any = torch.library.Library("flashmmd", "DEF")  # type: ignore[no-untyped-call]
_library.define(
    "mmd2(Tensor rows, bool wants_gradient, SymInt m, float[] kernels, bool unbiased, bool[2] integers)"
    " -> (Tensor, Tensor)",
    # The operator waits for the device, so a CUDA graph must leave it out. Older releases have no such tag.
    **({"tags": (torch.Tag.cudagraph_unsafe,)} if hasattr(torch.Tag, "cudagraph_unsafe") else {}),
)
_untraced_outputs = torch.compiler.disable(_outputs)  # type: ignore[no-untyped-call]
_library.impl("mmd2", _untraced_outputs, "CompositeExplicitAutograd")
_library.impl("mmd2", _empty_outputs, "Meta")


class _Mmd2(torch.autograd.Function):
    """The gradient is found along with the value, which saves a second pass over the pairs.

    It is also an output, so that whatever is differentiated through it comes back here to be refused.
    `once_differentiable` would let it pass for a constant.
    """

    @staticmethod
    def forward(rows: Tensor, wants_gradient: bool, options: tuple[Any, ...]) -> tuple[Tensor, Tensor | None]:
        value, gradient = torch.ops.flashmmd.mmd2(rows, wants_gradient, *options)
        return value, gradient if wants_gradient else None

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(output[1])

    @staticmethod
    def backward(ctx: Any, of_value: Tensor | None, of_gradient: Tensor | None) -> Any:
        (gradient,) = ctx.saved_tensors  # It is None if only an outer torch.func transform needs it.
        if of_gradient is not None or gradient is None:
            raise NotImplementedError(
                "mmd2_loss has no second derivative. Detach its gradient, or write the loss with a dense "
                "kernel matrix."
            )
        return None if of_value is None else of_value[..., None, None] * gradient, None, None

    @staticmethod
    def vmap(info: Any, in_dims: Any, rows: Tensor, wants_gradient: bool, options: tuple[Any, ...]) -> Any:
        # Inside vmap a tensor hides that it needs a gradient, but here it shows again.
        rows, wants_gradient = rows.movedim(in_dims[0], 0), wants_gradient or rows.requires_grad
        outputs = _Mmd2.apply(rows, wants_gradient, options)  # type: ignore[no-untyped-call]
        return outputs, (0, 0 if wants_gradient else None)


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def pooled_loss(rows: Tensor, m: int, kernels: list[float], unbiased: bool, integers: list[bool]) -> Tensor:
    """Return the loss. The compiler takes this call whole, as it would lose `_Mmd2`'s rule for `vmap`."""
    options = (m, kernels, unbiased, integers)
    value: Tensor = _Mmd2.apply(rows, rows.requires_grad, options)[0]  # type: ignore[no-untyped-call]
    return value
