"""The witness function of the kernel that tells the samples apart best."""

from collections.abc import Sequence
from dataclasses import dataclass

from .._base.types import Array, Floats, Ints
from .._engine.runtime import Runtime
from .._explain.witness import point_witness
from .._kernels.built_in import Kernel
from .kernel_views import KernelView
from .ranks import RankSpace
from .rows import PooledRows
from .whitening import WhitenedSpace

FOCUSED = "focused"  # the ranks of the columns that differ, which explain but do not test
_SPACES = {
    "ranks": "the columns' ranks",
    "whitened": "the whitened columns",
    FOCUSED: "the ranks of the columns that differ",
}
_PREFERENCE = {FOCUSED: 2}  # it is the easier one to read, and the other columns add only noise
_CLEAR_Z = 3.0


def clearest(views: Sequence[KernelView]) -> KernelView:
    return max(views, key=lambda view: view.scored.observed_z.max() * _PREFERENCE.get(view.name, 1))


@dataclass(frozen=True)
class Witness:
    view: str
    kernel: Kernel
    is_clear: bool
    rows: PooledRows
    whitening: WhitenedSpace | None
    focus: Ints  # the features of the columns that differ

    @classmethod
    def of(
        cls, best: KernelView, rows: PooledRows, whitening: WhitenedSpace | None, focus: Ints
    ) -> "Witness":
        z = best.scored.observed_z
        return cls(best.name, best.kernels[int(z.argmax())], bool(z.max() > _CLEAR_Z), rows, whitening, focus)

    def __str__(self) -> str:
        features = "the standardised columns" if self.rows.is_standardised else "the rows"
        return f"{self.kernel} on {_SPACES.get(self.view, features)}"

    def at(self, features: Array, runtime: Runtime) -> Floats:
        pooled, points = self._transform(self.rows.features, runtime), self._transform(features, runtime)
        return point_witness(pooled, self.rows.table.sizes, points, self.kernel, runtime)

    def _transform(self, features: Array, runtime: Runtime) -> Array:
        if self.view in ("ranks", FOCUSED):
            used = self.focus if self.view == FOCUSED else slice(None)
            space = RankSpace(self.rows.features[:, used], self.rows.is_measurement[used])
            return space.transform(features[:, used])
        if self.view == "whitened" and self.whitening is not None:
            return self.whitening.transform(features, runtime)
        return features
