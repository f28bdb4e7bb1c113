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
from ..frame import Extent
from ..reference import Reference
from ..runtime import Runtime
from .box_counts import CellSums
from .box_pairs import BlockSums
from .budget import Budget


@dataclass(frozen=True)
class Scales:
    coarse_kernels: tuple[Kernel, ...]
    coarse: Estimates  # from Nyström features of all the rows
    fine_kernels: tuple[Kernel, ...]
    fine: Estimates  # from the pairs within blocks
    cells: dict[int, Floats]  # by rows per box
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
        with_cells: bool = False,
    ) -> "Scales":
        """The labellings refer to the rows `order`, or as they stand. `banks` is coarse, then fine."""
        labellings, batches, rows = permutations.labellings, permutations.batches, reader.rows
        marks = labellings.count if batches is None else len(batches.observed)
        size = max(chunk_rows(reader.columns, labellings.count), budget.block_rows)
        kernels = sum(len(bank.templates) for bank in banks)
        costs.require_workspace(min(size, rows), kernels, labellings.count, runtime.threads)
        labels = LabelStream(labellings, rows, runtime.runner) if batches is None else None
        reference = Reference.of(reader, permutations.seed, order)
        coarse_kernels = reference.kernels(banks[0], runtime)
        landmarks = min(budget.landmarks, len(reference.rows))
        features = NystromSums(reference, coarse_kernels, landmarks, marks, runtime)
        blocks = BlockSums(
            reader,
            np.arange(rows) if order is None else order,
            reference,
            banks[1],
            budget.block_rows,
            labellings,
            batches,
            runtime,
        )
        cells = CellSums(rows, budget.block_rows, size, labellings.marked(), runtime)

        chances = None if permutations.design is None else permutations.design.chances
        if chances is not None and (chances == chances[0]).all():
            chances = None
        mean_chance = 0.0 if chances is None else chances.mean()
        for start, chunk in zip(
            runtime.progress.track(range(0, rows, size)), reader.chunks(size, order), strict=True
        ):
            own = None if chances is None else chances[start : start + size]
            excess = None if own is None else own - mean_chance
            if labels is not None:
                words = labels.words(start, start + size)
                features.add(chunk, words, own)
                blocks.add(chunk, words, excess)
                if with_cells:
                    cells.add(len(chunk), words, excess)
            elif batches is not None:
                unit_of_row = batches.unit_of_row[start : start + size]
                features.add_by_unit(chunk, unit_of_row)
                blocks.add_by_unit(chunk, unit_of_row.astype(np.uint16))
                if with_cells:
                    cells.add_by_unit(unit_of_row, marks, labellings, excess)
        if batches is None:
            coarse = features.estimates(labellings.marked(), permutations.yardsticks)
        else:
            coarse = features.batch_estimates(permutations)
            blocks.finish_units(None if chances is None else batches.by_unit(chances) - mean_chance)
        fine = blocks.estimates()
        if np.array_equal(*reader.extremes()):  # blocks and boxes of equal rows are mere chance
            fine, with_cells = Estimates(np.zeros_like(fine.values), fine.tolerance), False
        if not permutations.is_plain:
            coarse, fine = (
                Estimates(
                    own.values - own.values[:, permutations.yardsticks].mean(axis=1, keepdims=True),
                    own.tolerance,
                )
                for own in (coarse, fine)
            )
        return cls(
            coarse_kernels,
            coarse,
            blocks.kernels,
            fine,
            cells.statistics() if with_cells else {},
            reference.extent,
            "count+features" if batches is None else "features+table",
        )

    @property
    def kernels(self) -> tuple[Kernel, ...]:
        return self.coarse_kernels + self.fine_kernels

    @property
    def estimates(self) -> Estimates:
        parts = (self.coarse, self.fine)
        return Estimates(np.vstack([p.values for p in parts]), np.concatenate([p.tolerance for p in parts]))
