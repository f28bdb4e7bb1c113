"""One block of the kernel matrix, to be summed and differentiated."""

from dataclasses import dataclass
from typing import TypeAlias

import torch

from .._base.types import KernelSpec
from .._kernels.built_in import Measure

# The sum and, if wanted, its gradients to the first and to the second rows.
PairSum: TypeAlias = tuple[torch.Tensor, tuple[torch.Tensor, torch.Tensor] | None]


@dataclass(frozen=True)
class Pairs:
    """Every row of `first` with every row of `second`, under kernels that all read `measure`."""

    first: torch.Tensor
    second: torch.Tensor
    measure: Measure
    specs: list[KernelSpec]
    is_same: bool  # one triangle then serves for both, and only the two gradients' sum has a meaning
    leave_out_own: bool
