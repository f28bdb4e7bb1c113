"""The witness function of the kernel that tells the samples apart best."""

from dataclasses import dataclass

from .._base.sparse import columns_at
from .._base.types import Array, Floats, Ints
from .._engine.runtime import Runtime
from .._explain.witness import point_witness
from .._kernels.built_in import Kernel
from .ranks import ranks_among
from .rows import PooledRows
from .whitening import WhitenedSpace

FOCUSED = "focused"  # This space has the ranks of the columns that differ. It explains, but does not test.
_SPACES = {
    "ranks": "the columns' ranks",
    "whitened": "the whitened columns",
    FOCUSED: "the ranks of the columns that differ",
}


@dataclass(frozen=True)
class Witness:
    view: str
    kernel: Kernel
    is_clear: bool
    rows: PooledRows
    whitening: WhitenedSpace | None
    focus: Ints  # These features encode the columns that differ.

    def __str__(self) -> str:
        features = "the standardised columns" if self.rows.is_standardised else "the rows"
        return f"{self.kernel} on {_SPACES.get(self.view, features)}"

    def at(self, features: Array, runtime: Runtime) -> Floats:
        pooled, points = self._transform(self.rows.features, runtime), self._transform(features, runtime)
        return point_witness(pooled, self.rows.table.sizes, points, self.kernel, runtime)

    def _transform(self, features: Array, runtime: Runtime) -> Array:
        if self.view in ("ranks", FOCUSED):
            used = self.focus if self.view == FOCUSED else slice(None)
            return ranks_among(
                columns_at(self.rows.features, used),
                columns_at(features, used),
                self.rows.is_measurement[used],
            )
        if self.view == "whitened" and self.whitening is not None:
            return self.whitening.transform(features, runtime)
        return features
