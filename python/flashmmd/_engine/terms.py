"""The terms that the table engine sums in place of a bank's kernels (csrc/cpu/table_routines.hpp)."""

import enum
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._base.types import Floats, KernelSpec, TermSpec
from .._kernels.built_in import Gaussian, Kernel, Laplace, Measure, ScaledKernel
from .frame import Frame
from .points import Points

_WIDEST = 32  # A kernel wider than this many typical distances varies too little for float32.
_RATES = (1e-25, 1e25)  # Float32 holds the products of such rates with the distances.


class TermKind(enum.IntEnum):
    EXACT = 0
    EXPONENTIAL = 1
    MOMENTS = 2


@dataclass(frozen=True)
class Term:
    """Stands for some kernels. Each of them is its origin plus a weighted sum of the term's outputs."""

    spec: TermSpec
    positions: list[int]  # These are the kernels' positions in the bank.
    loadings: Floats  # These are the weights, as (kernels, outputs).
    origins: Floats
    squares: Floats  # These make the squares from a constant and the features, as (kernels, 1 + features).


def _single(spec: TermSpec, position: int, origin: float = 0.0) -> Term:
    return Term(spec, [position], np.ones((1, 1)), np.array([origin]), np.array([[0.0, 0, 1]]))


def exact_term(spec: KernelSpec, position: int) -> Term:
    return _single((TermKind.EXACT, spec, (), np.eye(1, 2)), position)


def exponential_term(kernel: Kernel, spec: KernelSpec, position: int, is_wide: bool = False) -> Term | None:
    """Return a float32 term if the kernel is an exponential. A wide one is near 1 on most pairs."""
    scale = spec[2]
    rate = (scale * scale / 2 if isinstance(kernel, Gaussian) else scale) / math.log(2)
    if not isinstance(kernel, Gaussian | Laplace) or not _RATES[0] < rate < _RATES[1]:
        return None
    origin = float(is_wide)
    return _single((TermKind.EXPONENTIAL, spec, (-rate, origin), np.eye(1, 2)), position, origin)


def varies_in_float32(kernel: Kernel, frame: Frame, columns: int) -> bool:
    typical = frame.unit * columns ** (1 if kernel._measure == Measure.L1 else 0.5)
    return isinstance(kernel, ScaledKernel) and kernel.bandwidth <= _WIDEST * typical


def float32_term(kernel: Kernel, points: Points, position: int) -> Term | None:
    """Return a term that needs no pilot, if the rows are in float32 and the kernel varies enough for that."""
    if points.frame.is_float32 and varies_in_float32(kernel, points.frame, points.columns):
        return exponential_term(kernel, points.specs([kernel])[0], position)
    return None


@dataclass(frozen=True)
class Terms:
    """Holds the terms of one pass, whose outputs and features are those of each term in turn."""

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
        """Return the kernels' sums, without their origins, from the outputs' along the first axis."""
        cuts = np.cumsum([term.loadings.shape[1] for term in self.terms[:-1]], dtype=int)
        parts = zip(self.terms, np.split(by_output, cuts), strict=True)
        return np.concatenate([np.einsum("ko,o...->k...", term.loadings, part) for term, part in parts])

    def squares(self, features: Floats, pairs: float) -> Floats:
        """Return each kernel's sum of squares, from the features' sums over this many pairs."""
        cuts = np.cumsum([term.squares.shape[1] - 1 for term in self.terms[:-1]], dtype=int)
        parts = zip(self.terms, np.split(features, cuts), strict=True)
        with np.errstate(invalid="ignore"):  # The caller reports an overflow.
            squares = [np.einsum("kf,f->k", term.squares, np.append(pairs, part)) for term, part in parts]
        return np.asarray(np.maximum(np.concatenate(squares), 0))
