"""The labels that `permuted_mmd2` takes."""

from typing import Any

import numpy as np

from .._base import machine
from .._base.arrays import as_array
from .._base.checks import whole_number
from .._base.limits import MOST_RESAMPLES, MOST_ROWS
from .._base.seed import Seed, Stream
from .._base.types import Bools, Rng
from .labellings import GivenLabellings, Labellings, RandomLabellings, host_words, smaller_sample, unpack


class LabelPlan:
    """Seeded labellings for `permuted_mmd2`, generated piece by piece and never held as an array.

    Parameters
    ----------
    m, n : int
        The sizes of the two samples.
    n_resamples : int
        Labelling 0 puts the first `m` rows in the first sample. This many random permutations of it follow.
    rng : None, int or numpy.random.Generator
        Read once, so a plan always stands for the same labellings.
    """

    def __init__(self, m: int, n: int, *, n_resamples: int = 2000, rng: Rng = None) -> None:
        self._m = whole_number(m, "m", 2, MOST_ROWS - 2)
        self._n = whole_number(n, "n", 2, MOST_ROWS - self._m)
        self._n_resamples = whole_number(n_resamples, "n_resamples", 0, MOST_RESAMPLES)
        self._seed = Seed.from_rng(rng)

    def __len__(self) -> int:
        return self._n_resamples + 1

    def __repr__(self) -> str:
        return f"LabelPlan({self._m}, {self._n}, n_resamples={self._n_resamples}, rng={self._seed.value})"

    def to_array(self) -> Bools:
        """Return the labellings as (n_resamples + 1, m + n) booleans, with True for the first sample."""
        rows = self._m + self._n
        machine.require_memory((1.25 * len(self) + 2) * rows, "Pass the plan itself to permuted_mmd2.")
        marks = unpack(host_words(self._labellings(), 0, len(self)), rows)
        return marks if self._m <= self._n else np.logical_not(marks, out=marks)

    def _labellings(self) -> Labellings:
        observed = smaller_sample(np.repeat([True, False], [self._m, self._n]))
        return RandomLabellings(observed, len(self), self._seed.key(Stream.LABELS))


def as_labellings(labels: Any, rows: int) -> Labellings:
    """Check the `labels` of `permuted_mmd2`, and return them as labellings."""
    if isinstance(labels, LabelPlan):
        if labels._m + labels._n != rows:
            raise ValueError(f"The plan labels {labels._m + labels._n} rows, but z has {rows}.")
        return labels._labellings()
    in_first = as_array(labels, "labels")
    if in_first.ndim not in (1, 2) or in_first.shape[-1] != rows or in_first.size == 0:
        raise ValueError(
            f"labels must have shape (labellings, {rows}), with one entry per row of z, not {in_first.shape}."
        )
    labellings = GivenLabellings.of(in_first)
    if (labellings.first_sizes < 0).any():
        raise ValueError("labels must be booleans (or 0 and 1), with True for the first sample.")
    if (too_small := np.flatnonzero(labellings.marked() < 2)).size:
        size = labellings.first_sizes[too_small[0]]
        raise ValueError(
            f"Labelling {too_small[0]} splits the rows {size} to {rows - size}, "
            "but at least two rows are needed in each sample."
        )
    return labellings
