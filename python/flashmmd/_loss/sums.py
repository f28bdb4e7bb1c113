"""Computes MMD² and its gradient from sums over pairs, outside PyTorch's graph."""

import math
import sys
from collections import defaultdict

import torch

from .._base.types import KernelSpec
from .._engine.estimates import mean_terms
from .._engine.frame import SAMPLE_ROWS
from .._kernels.built_in import DISTANCES, Measure
from . import native
from .tiles import Pairs, sum_by_tiles


def mmd2_and_gradient(
    rows: torch.Tensor, m: int, specs: list[KernelSpec], unbiased: bool, gradient: torch.Tensor | None
) -> torch.Tensor:
    """Return MMD² between the first `m` rows and the rest, and add its gradient to `gradient`, unless None.

    In `specs`, a distance kernel has its bandwidth in place of its scale, which depends on the rows' unit.
    """
    x, y = slice(0, m), slice(m, None)
    # MMD² is linear in three sums, and so is its gradient. These are their weights.
    in_x, in_y, between = mean_terms(1, 1, 1, m, len(rows) - m, unbiased)
    groups = defaultdict(list)
    for spec in specs:
        groups[Measure(spec[1]), _ignores_offsets(spec)].append(spec)
    value = rows.new_zeros(())
    for (measure, is_centred), group in groups.items():
        framed, unit = _framed(rows, measure) if is_centred else (rows, 1.0)
        scaled = [_in_unit(spec, unit) for spec in group] if measure in DISTANCES else group
        for first, second, weight in ((x, x, in_x), (y, y, in_y), (x, y, -between)):
            is_same = first == second
            pairs = Pairs(framed[first], framed[second], measure, scaled, is_same, is_same and unbiased)
            sum_pairs = native.sum_natively if native.suits(pairs) else sum_by_tiles
            total, slopes = sum_pairs(pairs, gradient is not None)
            value += weight * total
            if gradient is not None and slopes is not None:
                gradient[first] += slopes[0] * weight / unit
                gradient[second] += slopes[1] * weight / unit
    if not (value.isfinite() and (gradient is None or gradient.isfinite().all())):
        raise ValueError("The loss or its gradient overflowed. Rescale the data, or use milder kernels.")
    return value


def _ignores_offsets(spec: KernelSpec) -> bool:
    """Return whether the kernel's MMD² stays the same when all rows move together."""
    _, measure, _, degree, _ = spec
    return measure in DISTANCES or degree == 1


def _in_unit(spec: KernelSpec, unit: float) -> KernelSpec:
    formula, measure, bandwidth, shape, offset = spec
    return formula, measure, min(unit / bandwidth, sys.float_info.max), shape, offset


def _framed(rows: torch.Tensor, measure: Measure) -> tuple[torch.Tensor, float]:
    """Return the rows about a median, in a unit that keeps squared distances in range, and that unit."""
    sample = rows[:: -(-len(rows) // SAMPLE_ROWS)]
    centred = rows - sample.sort(dim=0).values[len(sample) // 2]
    if measure not in DISTANCES:
        return centred, 1.0
    unit = math.ldexp(0.5, math.frexp(centred.abs().max().item())[1])  # A power of two is exact.
    return centred.div_(unit), unit
