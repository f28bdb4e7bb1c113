"""One pass over the rows in nearby order, which sees every scale within a budget."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from .._bank import Bank
from .._engine import costs
from .._engine.frame import Extent
from .._engine.runtime import Runtime
from .._engine.statistics import Estimates
from .._kernels import Kernel
from .._methods.permutation import Permutations
from .._types import Floats, Ints
from .blocks import BlockSums
from .budget import Budget
from .cells import CellSums
from .label_stream import LabelStream, batch_rows
from .near_sums import NearPairs
from .nystrom import NystromSums
from .reader import Reader
from .reference import Reference


@dataclass(frozen=True)
class Scales:
    coarse_kernels: tuple[Kernel, ...]
    coarse: Estimates  # from Nyström features of all the rows
    fine_kernels: tuple[Kernel, ...]
    fine: Estimates  # from the pairs within blocks
    cells: dict[int, Floats]  # by rows per box
    extent: Extent
    device: ClassVar[str] = "cpu"
    engine: ClassVar[str] = "count+features"

    @classmethod
    def of(
        cls,
        reader: Reader,
        order: Ints | None,
        banks: tuple[Bank, Bank],
        budget: Budget,
        plan: Permutations,
        labels: LabelStream,
        runtime: Runtime,
        with_cells: bool = False,
    ) -> "Scales":
        """The labellings refer to the rows `order`, or as they stand. `banks` is coarse, then fine."""
        labellings, rows = plan.labellings, reader.rows
        size = max(batch_rows(reader.columns, labellings.count), budget.block_rows)
        kernels = sum(len(bank.templates) for bank in banks)
        costs.require_workspace(min(size, rows), kernels, labellings.count, runtime.threads)
        reference = Reference.of(reader, plan.seed, order)
        coarse_kernels = reference.kernels(banks[0], runtime)
        landmarks = min(budget.landmarks, len(reference.rows))
        features = NystromSums(reference, coarse_kernels, landmarks, labellings.count, runtime)
        blocks = BlockSums(
            reader,
            np.arange(rows) if order is None else order,
            reference,
            banks[1],
            budget.block_rows,
            labellings,
            runtime,
        )
        cells = CellSums(rows, budget.block_rows, size, labellings.marked(), runtime)
        counting = NearPairs(budget.block_rows, 0, 0).seconds(
            rows, reader.columns, len(banks[1].distances), labellings.count
        )
        runtime.progress.expect(features.seconds(rows) + counting)

        chances = None if plan.design is None else plan.design.chances
        if chances is not None and (chances == chances[0]).all():
            chances = None
        mean_chance = 0.0 if chances is None else chances.mean()
        for start, batch in zip(range(0, rows, size), reader.batches(size, order), strict=True):
            words = labels.words(start, start + size)
            own = None if chances is None else chances[start : start + size]
            excess = None if own is None else own - mean_chance
            with runtime.step(features.seconds(len(batch))):
                features.add(batch, words, own)
            blocks.add(batch, words, excess)
            if with_cells:
                cells.add(len(batch), words, excess)
        coarse, fine = features.estimates(labellings.marked()), blocks.estimates()
        if np.array_equal(*reader.extremes()):  # blocks and boxes of equal rows are mere chance
            fine, with_cells = Estimates(np.zeros_like(fine.values), fine.tolerance), False
        if not plan.is_plain:
            coarse, fine = (
                Estimates(own.values - own.values.mean(axis=1, keepdims=True), own.tolerance)
                for own in (coarse, fine)
            )
        return cls(
            coarse_kernels,
            coarse,
            blocks.kernels,
            fine,
            cells.statistics() if with_cells else {},
            reference.extent,
        )

    @property
    def kernels(self) -> tuple[Kernel, ...]:
        return self.coarse_kernels + self.fine_kernels

    @property
    def estimates(self) -> Estimates:
        parts = (self.coarse, self.fine)
        return Estimates(np.vstack([p.values for p in parts]), np.concatenate([p.tolerance for p in parts]))
