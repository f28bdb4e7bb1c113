"""The witness function of the kernel that tells the samples apart best."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._engine.runtime import Runtime
from .._explain.witness import point_witness
from .._kernels import Kernel
from .._types import Array, Floats
from .kernel_views import KernelView
from .ranks import RankSpace
from .rows import PooledRows
from .whitening import WhitenedSpace


@dataclass(frozen=True)
class Witness:
    view: str
    kernel: Kernel
    rows: PooledRows
    whitening: WhitenedSpace | None

    @classmethod
    def of(cls, views: Sequence[KernelView], rows: PooledRows, whitening: WhitenedSpace | None) -> "Witness":
        best = max(views, key=lambda view: view.standardised.z[:, 0].max())
        return cls(best.name, best.kernels[int(np.argmax(best.standardised.z[:, 0]))], rows, whitening)

    def __str__(self) -> str:
        features = "the standardised columns" if self.rows.is_standardised else "the rows"
        space = {"ranks": "the columns' ranks", "whitened": "the whitened columns"}.get(self.view, features)
        return f"{self.kernel} on {space}"

    def at(self, features: Array, runtime: Runtime) -> Floats:
        pooled, points = self._transform(self.rows.features, runtime), self._transform(features, runtime)
        return point_witness(pooled, self.rows.table.sizes, points, self.kernel, runtime)

    def _transform(self, features: Array, runtime: Runtime) -> Array:
        if self.view == "ranks":
            return RankSpace(self.rows.features, self.rows.is_measurement).transform(features)
        if self.view == "whitened" and self.whitening is not None:
            return self.whitening.transform(features, runtime)
        return features
