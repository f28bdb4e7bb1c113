"""The terms that the table engine sums in place of a bank's kernels (csrc/cpu/table_routines.hpp)."""

import enum
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._base.types import Floats, KernelSpec, TermSpec
from .._kernels.built_in import Gaussian, Kernel, Laplace, Measure, ScaledKernel
from .points import Points

_WIDEST = 32  # bandwidth over a typical distance, for a kernel that is summed from 0
_RATES = (1e-25, 1e25)  # float32 holds their products with the distances


class TermKind(enum.IntEnum):
    EXACT = 0
    EXPONENTIAL = 1
    MOMENTS = 2


@dataclass(frozen=True)
class Term:
    """It stands for some kernels. Each is its origin plus a weighted sum of the term's outputs."""

    spec: TermSpec
    positions: list[int]  # in the bank
    loadings: Floats  # (kernels, outputs)
    origins: Floats
    squares: Floats  # (kernels, 1 + features): each kernel's square, from a constant and the features


def _single(spec: TermSpec, position: int, origin: float = 0.0) -> Term:
    return Term(spec, [position], np.ones((1, 1)), np.array([origin]), np.array([[0.0, 0, 1]]))


def exact_term(spec: KernelSpec, position: int) -> Term:
    return _single((TermKind.EXACT, spec, (), np.eye(1, 2)), position)


def exponential_term(kernel: Kernel, spec: KernelSpec, position: int, is_wide: bool = False) -> Term | None:
    """In float32, for the kernels that have this form. A wide one is near 1 on most pairs."""
    scale = spec[2]
    rate = (scale * scale / 2 if isinstance(kernel, Gaussian) else scale) / math.log(2)
    if not isinstance(kernel, Gaussian | Laplace) or not _RATES[0] < rate < _RATES[1]:
        return None
    return _single(
        (TermKind.EXPONENTIAL, spec, (-rate, float(is_wide)), np.eye(1, 2)), position, float(is_wide)
    )


def float32_term(kernel: Kernel, points: Points, position: int) -> Term | None:
    """Without a pilot: if the rows are in float32, and the kernel varies enough for that."""
    typical = points.frame.unit * points.columns ** (1 if kernel._measure == Measure.L1 else 0.5)
    if points.frame.is_float32 and isinstance(kernel, ScaledKernel) and kernel.bandwidth <= _WIDEST * typical:
        return exponential_term(kernel, points.specs([kernel])[0], position)
    return None


@dataclass(frozen=True)
class Terms:
    """Those of one pass. Its outputs and features are theirs, in turn."""

    terms: Sequence[Term]

    @property
    def specs(self) -> list[TermSpec]:
        return [term.spec for term in self.terms]

    @property
    def positions(self) -> list[int]:
        return [position for term in self.terms for position in term.positions]

    @property
    def origins(self) -> Floats:
        return np.concatenate([term.origins for term in self.terms])

    @property
    def outputs(self) -> int:
        return sum(term.loadings.shape[1] for term in self.terms)

    def by_kernel(self, by_output: Floats) -> Floats:
        """Along the first axis, and without the origins."""
        parts = np.split(
            by_output, np.cumsum([term.loadings.shape[1] for term in self.terms[:-1]], dtype=int)
        )
        return np.concatenate(
            [
                np.einsum("ko,o...->k...", term.loadings, part)
                for term, part in zip(self.terms, parts, strict=True)
            ]
        )

    def squares(self, features: Floats, pairs: float) -> Floats:
        """Each kernel's sum of squares, from the features' sums over these many pairs."""
        parts = np.split(
            features, np.cumsum([term.squares.shape[1] - 1 for term in self.terms[:-1]], dtype=int)
        )
        with np.errstate(invalid="ignore"):  # the caller reports an overflow
            found = [
                np.einsum("kf,f->k", term.squares, np.append(pairs, part))
                for term, part in zip(self.terms, parts, strict=True)
            ]
        return np.asarray(np.maximum(np.concatenate(found), 0))
