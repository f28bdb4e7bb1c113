from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._base.types import Array, Floats, Ints, KernelSpec, TermSpec, Words

LIMB_LIMIT: int

_Source: TypeAlias = BorrowedTensor | DeviceArray
_Side: TypeAlias = tuple[DeviceArray, int, DeviceArray | None]

class DeviceError(RuntimeError): ...

def availability() -> tuple[int, str, bool]: ...
def device_facts(device: int, /) -> tuple[str, int, int]: ...

class BorrowedTensor:
    @property
    def element(self) -> int: ...

class DeviceArray:
    def __init__(self, runner: Runner, shape: Sequence[int], dtype: np.dtype[Any], /) -> None: ...
    @property
    def shape(self) -> list[int]: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...

class Runner:
    def __init__(self, device: int, report: Callable[[float], None] | None, /) -> None: ...
    @property
    def device(self) -> int: ...
    def borrow(self, export_to_stream: Callable[[int], object], /) -> BorrowedTensor: ...
    def upload(self, array: Array, /) -> DeviceArray: ...
    def download(self, array: DeviceArray, /) -> Array: ...
    def gather(
        self, source: _Source, places: Ints, largest: float, into: DeviceArray, /
    ) -> tuple[int, float]: ...
    def summarise(self, rows: DeviceArray, sample: Ints, /) -> tuple[Floats, Floats]: ...
    def points(self, rows: DeviceArray, origin: Floats, unit: float, to_float32: bool, /) -> DeviceArray: ...
    def random_labels(
        self,
        key: int,
        first: int,
        count: int,
        rows: int,
        observed: Words,
        seats: NDArray[np.uint32] | None,
        /,
    ) -> DeviceArray: ...
    def label_sums(self, labels: BorrowedTensor, /) -> Ints: ...
    def given_labels(
        self, labels: BorrowedTensor, first: int, inverted: NDArray[np.uint8], /
    ) -> DeviceArray: ...
    def pair_measures(
        self, panels: DeviceArray, rows: int, measure: int, first: Ints, second: Ints, /
    ) -> Floats: ...
    def cross_measures(
        self, a: DeviceArray, a_rows: int, b: DeviceArray, b_rows: int, measure: int, /
    ) -> Floats: ...
    def largest_measures(
        self, a: DeviceArray, a_rows: int, b: DeviceArray, b_rows: int, measure: int, /
    ) -> Floats: ...
    def cells(self, source: _Source, rows: Ints, columns: Ints, /) -> Floats: ...
    def hashes(self, source: _Source, factors: Words, /) -> Words: ...
    def normalise(self, rows: DeviceArray, /) -> int: ...
    def outer_products(
        self, rows: DeviceArray, first: int, stop: int, origin: Floats, unit: float, /
    ) -> Floats: ...
    def take(self, panels: DeviceArray, rows: int, chosen: Ints, /) -> DeviceArray: ...
    def table(
        self,
        rows: _Side,
        columns: _Side,
        terms: Sequence[TermSpec],
        rectangles: Ints,
        cuts: Ints,
        pairs: int,
        uses_tensor_cores: bool,
        /,
    ) -> tuple[DeviceArray, Floats]: ...
    def permute_tables(self, tables: DeviceArray, labels: DeviceArray, /) -> tuple[Floats, Floats]: ...
    def marked_rows(self, labels: DeviceArray, rows: int, count: int, /) -> Ints: ...
    def slot_histogram(
        self,
        panels: DeviceArray,
        rows: int,
        measure: int,
        factor: float,
        first_key: int,
        last_key: int,
        /,
        share: tuple[int, int] = ...,
        run_rows: int = ...,
    ) -> tuple[Words, Words]: ...
    def gram(
        self,
        panels: DeviceArray,
        rows: int,
        kernels: Sequence[KernelSpec],
        labels: DeviceArray,
        /,
        share: tuple[int, int] = ...,
    ) -> tuple[Floats, Floats, Floats]: ...
    def gram_of_matrix(
        self, matrix: DeviceArray, index: Ints, labels: DeviceArray, /, share: tuple[int, int] = ...
    ) -> tuple[Floats, Floats, Floats]: ...
    def plane_sums(
        self,
        panels: DeviceArray,
        rows: int,
        kernels: Sequence[KernelSpec],
        roundings: Sequence[tuple[float, float, int]],
        labels: DeviceArray,
        /,
        share: tuple[int, int] = ...,
    ) -> tuple[Ints, Ints]: ...
