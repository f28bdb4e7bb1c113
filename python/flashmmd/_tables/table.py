"""The pooled rows of two tables, column by column."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from .._types import Array

Kind: TypeAlias = Literal["number", "boolean", "date", "category"]


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    # The first sample's rows, then the second's. NaN marks a missing cell. A category is its position in
    # `levels`. From a table they are float64; an array's column keeps its own real type.
    values: Array
    levels: tuple[str, ...] = ()  # sorted, so that the codes are label-blind

    def show(self, value: float) -> str:
        """One of `values`, as the user would write it."""
        return self.levels[int(value)] if self.levels else f"{value:.6g}"


@dataclass(frozen=True)
class Table:
    columns: tuple[Column, ...]
    sizes: tuple[int, int]
    names: tuple[str, str]  # of the samples
    notes: tuple[str, ...] = ()  # what was done to read it that the user did not ask for
