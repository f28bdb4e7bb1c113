from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from ._base.types import Array, Floats, Ints, KernelSpec, TermSpec, Words

def instruction_sets() -> list[str]: ...
def default_threads() -> int: ...
def uses_openmp() -> bool: ...
def philox(counter: Sequence[int], key: int, /) -> tuple[int, int, int, int]: ...

class SlotMap:
    def __init__(self, factor: float, first_distance: float, last_distance: float, /) -> None: ...
    @property
    def factor(self) -> float: ...
    @property
    def fine_keys(self) -> tuple[int, int]: ...
    @property
    def size(self) -> int: ...
    def slots(self, distances: Floats, /) -> NDArray[np.uint16]: ...
    def first_keys(self, slots: Ints, /) -> NDArray[np.uint32]: ...

class PairCounts:
    @property
    def shortcuts(self) -> set[str]: ...
    def histogram(self, measure: int, /) -> tuple[Words, Words]: ...
    def lines(self, measure: int, is_narrow: bool, /) -> Array: ...
    def weigh(self, runner: Runner, measure: int, both: bool, table: Floats, /) -> Floats: ...

class Runner:
    def __init__(self, isa: str, threads: int, report: Callable[[float], None] | None, /) -> None: ...
    def random_labels(
        self,
        key: int,
        first: int,
        count: int,
        rows: int,
        observed: Words,
        seats: NDArray[np.uint32] | None,
        /,
    ) -> Words: ...
    def stratified_labels(
        self,
        key: int,
        first: int,
        count: int,
        unit_of_row: NDArray[np.uint32],
        stratum_starts: Ints,
        marked_units: Ints,
        observed: Words,
        /,
    ) -> Words: ...
    def marks_by_block(self, key: int, count: int, rows: int, observed: Words, /) -> NDArray[np.uint16]: ...
    def nearby_order(self, coordinates: Array, leaf_rows: int, /) -> Ints: ...
    def cell_marks(self, words: Words, cell_words: int, /) -> Floats: ...
    def kernel_sums(
        self,
        a: Array,
        a_rows: int,
        b: Array,
        b_rows: int,
        kernels: Sequence[KernelSpec],
        weights: Floats,
        leave_out_own: bool,
        with_squares: bool,
        /,
    ) -> tuple[Floats, Floats]: ...
    def score_sums(self, cells: NDArray[np.uint8], scores: Floats, labels: Words, /) -> Floats: ...
    def cdf_gaps(self, order: Ints, weights: Floats, norm: int, labels: Words, marked: int, /) -> Floats: ...
    def marks_in_order(self, labels: Words, order: Ints, /) -> Words: ...
    def marked_sums(self, scores: Floats, labels: Words, /) -> Floats: ...
    def sweep_nodes(self, values: Floats, starts: Ints, panel_width: float, /) -> tuple[Floats, Floats]: ...
    def sweep(
        self,
        values: Floats,
        starts: Ints,
        panel_width: float,
        terms: Sequence[tuple[complex, complex]],
        scores: Floats,
        marks: Words,
        marked: Ints,
        /,
    ) -> tuple[Floats, Floats]: ...
    def sums_from_left(
        self, gaps: Floats, masses: Floats, terms: Sequence[tuple[complex, complex]], from_origin: bool, /
    ) -> Floats: ...
    def pairs_within(self, values: Floats, distance: float, /) -> int: ...
    def distances_between(
        self, values: Floats, low: float, high: float, stride: int, most: int, /
    ) -> Floats: ...
    def evaluate(self, kernels: Sequence[KernelSpec], measures: Floats, /) -> Floats: ...
    def cross_measures(self, a: Array, a_rows: int, b: Array, b_rows: int, measure: int, /) -> Floats: ...
    def bin_kernels(
        self,
        kernels: Sequence[KernelSpec],
        slots: Floats,
        bin_of_slot: Ints,
        bins: int,
        cells: NDArray[np.uint16],
        cell_distances: Floats,
        /,
    ) -> tuple[Floats, Floats]: ...
    def gram(
        self, panels: Array, rows: int, kernels: Sequence[KernelSpec], labels: Words, /, divide: int = 0
    ) -> tuple[Floats, Floats, Floats]: ...
    def gram_of_leading(
        self, panels: Array, rows: int, kernels: Sequence[KernelSpec], labels: Words, leading_rows: int, /
    ) -> tuple[Floats, Floats, Floats]: ...
    def gram_of_matrix(
        self, matrix: Array, index: Ints, labels: Words, /, divide: int = 0
    ) -> tuple[Floats, Floats, Floats]: ...
    def weigh_lines(self, lines: Words, labellings: int, table: Floats, /) -> Floats: ...
    def labels_of_blocks(
        self, key: int, first: int, first_block: int, rows: int, marks: NDArray[np.uint16], /
    ) -> Words: ...
    def count(
        self,
        panels: Array,
        rows: int,
        bins: Mapping[int, tuple[SlotMap, Sequence[int]]],
        labels: Words,
        count_both: bool,
        near: tuple[int, int, int, int] | None,
        /,
        may_merge: bool = True,
    ) -> PairCounts: ...
    def landmark_codes(
        self,
        panels: Array,
        rows: int,
        landmarks: Array,
        landmark_rows: int,
        kernels: Sequence[KernelSpec],
        codings: Sequence[tuple[float, float, int]],
        /,
    ) -> NDArray[np.uint16]: ...
    def wave_codes(
        self, panels: Array, rows: int, frequencies: Array, frequency_rows: int, turns: Sequence[float], /
    ) -> NDArray[np.uint16]: ...
    def add_marked_sums(self, codes: NDArray[np.uint16], words: Words, totals: Ints) -> None: ...
    def halve(
        self,
        panels: Array,
        rows: int,
        kernels: Sequence[KernelSpec],
        starts: Ints,
        halves: Ints,
        failure_rate: float,
        key: int,
        level: int,
        first: int,
        /,
    ) -> Ints: ...
    def unit_table(
        self,
        panels: Array,
        rows: int,
        terms: Sequence[TermSpec],
        starts: Ints,
        first: int,
        stop: int,
        first_column: int,
        /,
        weights: Floats | None = None,
    ) -> tuple[Floats, Floats]: ...
    def sums_by_row(
        self, panels: Array, rows: int, terms: Sequence[TermSpec], starts: Ints, first: int, stop: int, /
    ) -> tuple[Floats, Floats]: ...
    def sums_of_marked(
        self, panels: Array, rows: int, terms: Sequence[TermSpec], scores: Floats, labels: Words, /
    ) -> tuple[Floats, Floats]: ...
    def near_table(
        self,
        panels: Array,
        rows: int,
        block_rows: int,
        unit_of_row: NDArray[np.uint16],
        units: int,
        measure: int,
        slot_map: SlotMap,
        bin_of_slot: NDArray[np.uint16],
        values: NDArray[np.float32],
        /,
    ) -> NDArray[np.float32]: ...
    def unit_codes(
        self, codes: NDArray[np.uint16], unit_of_row: NDArray[np.uint16], units: int, /
    ) -> Ints: ...
    def midranks(self, values: Array, /) -> NDArray[np.float32]: ...
    def count_cells(
        self, cells: NDArray[np.uint8], cell_count: int, unit_of_row: NDArray[np.uint16], units: int, /
    ) -> Floats: ...
    def sum_and_gradients(
        self,
        a: Array,
        a_rows: int,
        b: Array,
        b_rows: int,
        kernels: Sequence[KernelSpec],
        is_same: bool,
        leave_out_own: bool,
        wants_gradient: bool,
        /,
    ) -> tuple[float, Floats, Floats]: ...
