"""One pass over the rows in nearby order, which sees every scale within a budget."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..._base.types import Floats, Ints
from ..._kernels.bank import Bank
from ..._kernels.built_in import Kernel
from ..._rows.reader import Reader
from ..._units.label_stream import LabelStream, chunk_rows
from ..._units.permutations import Permutations
from .. import costs
from ..estimates import Estimates
from ..features.nystrom import NystromSums
from ..features.sums import sum_columns
from ..frame import Extent
from ..reference import Reference
from ..runtime import Runtime
from .box_counts import BoxCounts
from .box_pairs import BoxSums
from .budget import Budget


@dataclass(frozen=True)
class Scales:
    coarse_kernels: tuple[Kernel, ...]
    coarse: Estimates  # These come from Nyström features of all the rows.
    fine_kernels: tuple[Kernel, ...]
    fine: Estimates  # These come from the pairs within boxes.
    box_counts: dict[
        int, Floats
    ]  # These are the statistics of the marks in boxes, keyed by the rows in a box.
    extent: Extent
    engine: str
    device: ClassVar[str] = "cpu"

    @classmethod
    def of(
        cls,
        reader: Reader,
        order: Ints | None,
        banks: tuple[Bank, Bank],
        budget: Budget,
        permutations: Permutations,
        runtime: Runtime,
        with_box_counts: bool = False,
    ) -> "Scales":
        """Make the pass. Labellings refer to the rows `order`, if given. `banks` is coarse, then fine."""
        labellings, batches, rows = permutations.labellings, permutations.batches, reader.rows
        box_rows, marks = budget.box_rows, sum_columns(permutations)
        size = max(chunk_rows(reader.columns, labellings.count), box_rows)
        kernels = sum(len(bank.templates) for bank in banks)
        costs.require_workspace(min(size, rows), kernels, labellings.count, runtime.threads)
        labels = LabelStream(labellings, rows, runtime.runner) if batches is None else None
        reference = Reference.of(reader, permutations.seed, order)
        coarse_kernels = reference.kernels(banks[0], runtime)
        landmarks = min(budget.landmarks, len(reference.rows))
        features = NystromSums(reference, coarse_kernels, landmarks, marks, runtime)
        listed = np.arange(rows) if order is None else order
        pairs = BoxSums(reader, listed, reference, banks[1], box_rows, labellings, batches, runtime)
        counts = BoxCounts(rows, box_rows, size, labellings.marked(), runtime)

        chances = None if permutations.design is None else permutations.design.chances
        if chances is not None and (chances == chances[0]).all():
            chances = None
        mean_chance = 0.0 if chances is None else chances.mean()
        starts = runtime.progress.track(range(0, rows, size))
        for start, chunk in zip(starts, reader.chunks(size, order), strict=True):
            chunk_chances = None if chances is None else chances[start : start + size]
            excess = None if chunk_chances is None else chunk_chances - mean_chance
            if labels is not None:
                words = labels.words(start, start + size)
                features.add(chunk, words, chunk_chances)
                pairs.add(chunk, words, excess)
                if with_box_counts:
                    counts.add(len(chunk), words, excess)
            elif batches is not None:
                unit_of_row = batches.unit_of_row[start : start + size]
                features.add_by_unit(chunk, unit_of_row)
                pairs.add_by_unit(chunk, unit_of_row.astype(np.uint16))
                if with_box_counts:
                    counts.add_by_unit(unit_of_row, marks, labellings, excess)
        coarse = features.estimates_under(permutations)
        if batches is not None:
            pairs.finish_units(None if chances is None else batches.by_unit(chances) - mean_chance)
        fine = pairs.estimates()
        if np.array_equal(*reader.extremes()):  # If all rows are equal, their boxes are mere chance.
            fine, with_box_counts = Estimates(np.zeros_like(fine.values), fine.tolerance), False
        if not permutations.is_plain:
            coarse, fine = coarse.less_mean(permutations.yardsticks), fine.less_mean(permutations.yardsticks)
        box_counts = counts.statistics() if with_box_counts else {}
        engine = "count+features" if batches is None else "features+table"
        return cls(coarse_kernels, coarse, pairs.kernels, fine, box_counts, reference.extent, engine)

    @property
    def kernels(self) -> tuple[Kernel, ...]:
        return self.coarse_kernels + self.fine_kernels

    @property
    def estimates(self) -> Estimates:
        parts = (self.coarse, self.fine)
        return Estimates(np.vstack([p.values for p in parts]), np.concatenate([p.tolerance for p in parts]))
