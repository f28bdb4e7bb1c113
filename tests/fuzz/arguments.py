"""Random valid arguments for the native routines. Each array fills its allocation, so any overrun is seen."""

import functools
from dataclasses import dataclass

import numpy as np

import flashmmd as fm

L1, L2, DOT = range(3)


def padded(array, multiple, axis=0):
    widths = [(0, 0)] * array.ndim
    widths[axis] = (0, -array.shape[axis] % multiple)
    return np.pad(array, widths)


@dataclass
class Points:
    values: np.ndarray  # (rows, columns), in float64
    dtype: str

    @classmethod
    def draw(cls, case, rows, columns=None, dtype=None):
        """Normal, or on a grid with many ties."""
        dtype = dtype or case.pick("f4", "f8")
        values = case.rng.normal(size=(rows, columns or case.size(300 if case.chance(0.1) else 20)))
        return cls((values.round() if case.chance(0.3) else values).astype(dtype).astype(float), dtype)

    def draw_alike(self, case, rows):
        return Points.draw(case, rows, self.columns, self.dtype)

    @property
    def rows(self):
        return len(self.values)

    @property
    def columns(self):
        return self.values.shape[1]

    @property
    def precision(self):
        return 1e-4 if self.dtype == "f4" else 1e-10

    @functools.cached_property
    def panels(self):
        by_panel = padded(self.values, 16).reshape(-1, 16, self.columns)
        return by_panel.transpose(0, 2, 1).astype(self.dtype, order="C")

    @property
    def native(self):
        return self.panels, self.rows

    def specs(self, kernels):
        return [kernel._spec(1.0, self.columns) for kernel in kernels]


def draw_bank(case, columns, measure=None):
    """Kernels that all read one measure."""
    measure = case.pick(L1, L2, L2, DOT) if measure is None else measure

    def draw():
        width, order = case.rng.uniform(0.5, 3) * columns**0.5, case.number(0, 4) + 0.5
        if measure == L1:
            return case.pick(fm.Laplace(width**2), fm.Matern(width**2, order, "l1"))
        if measure == DOT:
            return case.pick(fm.Linear(), fm.Polynomial(case.number(1, 4)))
        smooth = (fm.Gaussian(width), fm.IMQ(width), fm.RationalQuadratic(width, case.pick(1, 2.5)))
        return case.pick(*smooth, fm.Matern(width, order), fm.Energy(case.pick(1, 1.5)))

    return [draw() for _ in range(case.size(5))]


def draw_marks(case, rows, most=600):
    """(labellings, rows)"""
    return case.rng.random((case.size(most), rows)) < case.pick(0, 0.1, 0.5, 0.5, 0.5, 1)


def words_of(marks):
    return np.packbits(padded(marks, 64, axis=1), axis=1, bitorder="little").view(np.uint64).T.copy()


def marks_of(words, rows):
    marks = np.unpackbits(words.T.copy().view(np.uint8), axis=1, bitorder="little").astype(bool)
    assert not marks[:, rows:].any()
    return marks[:, :rows]
