"""The smallest things that may change group, and the batches that one test makes of them."""

import functools
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from .._base.types import Ints

MOST_UNITS = 512  # The groups of one test have at most this many units, and so does its reference.
_FEWEST_BATCHES = 8  # Each group of a test fills this many batches, or else its atoms move singly.
_FEWEST_IN_ALL = 128  # With fewer batches in all, a test would lose power.
_ENOUGH_KEPT = 15 / 16  # Batches may leave the rest of the rows over.
_USUAL_REFERENCE = 256  # The reference gives this many batches to a test of a small group.
_REFERENCE_RATIO = 8  # That is at least this many times the group's own.
_LEAST_RATIO = 4  # In each stratum, a shared choice of its batches must hold this many times the group's.
_REMEMBERED = 512  # This many batchings are kept.


@dataclass(frozen=True)
class Layout:
    """An atom is a row, a cluster or a block. Atoms are numbered stratum by stratum, and else at random."""

    rows: Ints  # This lists the rows that take part, atom after atom.
    starts: Ints
    stratum: Ints  # This is each atom's stratum.
    by_group: list[Ints]  # This lists each group's atoms in ascending order.
    permuted: str  # This is "rows", "copies", "groups" or "blocks", as a result says it.
    fewest: int  # One side of a test needs this many atoms.

    @classmethod
    def of(
        cls,
        rows: Ints,
        atoms: Ints,
        cells: tuple[Ints, Ints],
        permuted: str,
        rng: np.random.Generator,
        fewest: int = 2,
    ) -> "Layout":
        """Return the layout of these rows. `atoms`, and the group and stratum in `cells`, cover all rows."""
        first, atom_of_row = np.unique(atoms[rows], return_index=True, return_inverse=True)[1:]
        group, stratum = (codes[rows[first]] for codes in cells)
        stratum = rng.permutation(int(cells[1].max()) + 1)[stratum]
        order = rng.permutation(len(first))
        order = order[np.argsort(stratum[order], kind="stable")]
        numbers = np.empty_like(order)
        numbers[order] = np.arange(len(order))
        atom_of_row, counts = numbers[atom_of_row], np.bincount(group, minlength=int(cells[0].max()) + 1)
        by_group = np.split(np.argsort(group[order], kind="stable"), np.cumsum(counts)[:-1])
        starts = np.append(0, np.cumsum(np.bincount(atom_of_row)))
        return cls(rows[np.argsort(atom_of_row)], starts, stratum[order], by_group, permuted, fewest)

    @property
    def has_single_rows(self) -> bool:
        return len(self.rows) == len(self.stratum)

    def pooled(self, groups: Iterable[int]) -> Ints:
        """Return the atoms of these groups, in ascending order."""
        return np.sort(np.concatenate([self.by_group[group] for group in groups]))

    def counts(self, atoms: Ints) -> Ints:
        """Return how many of these ascending atoms lie in each stratum."""
        edges = atoms.searchsorted(self._stratum_starts).astype(np.int64)
        return edges[1:] - edges[:-1]

    @functools.cached_property
    def _stratum_starts(self) -> Ints:
        return np.append(0, np.cumsum(np.bincount(self.stratum)))

    def cut(self, atoms: Ints, batches: Ints, size: int) -> tuple[Ints, Ints, Ints]:
        """Return the rows of so many batches in each stratum, how many each holds, and the other rows."""
        is_taken = np.arange(len(atoms)) < np.repeat(
            np.searchsorted(atoms, self._stratum_starts[:-1]) + size * batches, self.counts(atoms)
        )
        rows, lengths = self._rows_of(atoms[is_taken])
        return rows, lengths.reshape(-1, size).sum(axis=1), self._rows_of(atoms[~is_taken])[0]

    def _rows_of(self, atoms: Ints) -> tuple[Ints, Ints]:
        lengths = self.starts[atoms + 1] - self.starts[atoms]
        offsets = np.repeat(self.starts[atoms] - np.cumsum(lengths) + lengths, lengths)
        return self.rows[offsets + np.arange(len(offsets))], lengths


@dataclass(frozen=True)
class Batching:
    """One test's batches. They depend only on how many atoms each group has in each stratum."""

    size: int  # Each batch holds this many atoms.
    counts: Ints  # This counts the batches as (1 + groups, strata). The reference comes first.
    kept: float  # The batches hold this share of what the atoms could show.

    @classmethod
    def of(cls, atoms: Ints) -> "Batching":
        """Return the largest batches that waste little, for atoms that are counted like `counts`."""
        sizes = 2 ** np.arange(int(atoms[1:].max()).bit_length())
        counts = atoms // sizes[:, None, None]
        counts *= np.count_nonzero(counts, axis=1, keepdims=True) > 1
        totals, by_group = counts.sum(axis=1), counts.sum(axis=2)
        # Two groups of m and n rows are worth 2mn / (m + n).
        worth = sizes * (totals - (counts**2).sum(axis=1) / np.maximum(totals, 1)).sum(axis=1)
        shares = worth / max(worth[0], 1e-300)
        fitting = shares * np.minimum(1, MOST_UNITS / np.maximum(by_group[:, 1:].sum(axis=1), 1))
        is_allowed = (by_group >= np.minimum(_FEWEST_BATCHES, by_group[0])).all(axis=1)
        is_allowed &= (totals.sum(axis=1) >= _FEWEST_IN_ALL) | (sizes == 1)
        best = len(sizes) - 1 - int(np.argmax(np.minimum(fitting * is_allowed, _ENOUGH_KEPT)[::-1]))
        best = best if is_allowed[best] else 0
        groups = counts[best, 1:] * MOST_UNITS // np.maximum(counts[best, 1:].sum(axis=0), MOST_UNITS)
        is_within = np.cumsum(groups.sum(axis=0)) <= MOST_UNITS
        groups *= is_within
        kept = shares[best] * totals[best, is_within].sum() / max(totals[best].sum(), 1)
        reference = _reference_batches(atoms[0] // sizes[best], groups.sum(axis=0))
        return cls(int(sizes[best]), np.vstack([reference, groups]), float(kept))

    @functools.cached_property
    def _mixed(self) -> Ints:
        return self.counts[:, np.count_nonzero(self.counts, axis=0) > 1]

    @functools.cached_property
    def fewest_units(self) -> int:
        """Return how many batches can move in the group that has the second most."""
        return int(np.sort(self._mixed.sum(axis=1))[-2])

    @functools.cached_property
    def smallest_pvalue(self) -> float:
        """Return one over the number of labellings that differ by more than the groups' names."""
        mixed = self._mixed
        alike = Counter(row.tobytes() for row in mixed if row.any()).values()
        above, below = [*mixed.ravel().tolist(), *alike], mixed.sum(axis=0).tolist()
        return math.exp(
            min(0, sum(math.lgamma(n + 1) for n in above) - sum(math.lgamma(n + 1) for n in below))
        )


@functools.lru_cache(_REMEMBERED)
def batching_for(counts: bytes, sides: int) -> Batching:
    """Return `Batching.of` these counts of atoms. Groups of one size, and later rounds, ask for the same."""
    return Batching.of(np.frombuffer(counts, np.int64).reshape(sides, -1))


def _reference_batches(available: Ints, needed: Ints) -> Ints:
    """Return how many batches the reference gives in each stratum. Tests that agree on it share a table."""
    most = _USUAL_REFERENCE if _REFERENCE_RATIO * needed.sum() <= _USUAL_REFERENCE else MOST_UNITS
    shared = available * most // max(available.sum(), most)
    if (shared >= np.minimum(available, _LEAST_RATIO * needed)).all():
        return np.asarray(shared)
    return np.asarray(np.minimum(available, most * needed // needed.sum()))
