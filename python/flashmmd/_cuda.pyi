from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._base.types import Array, Floats, Ints, KernelSpec, Words

LIMB_LIMIT: int
DIGIT_BITS: int

def availability() -> tuple[int, str]: ...
def device_name(device: int, /) -> str: ...

class BorrowedTensor:
    @property
    def element(self) -> int: ...

class DeviceArray:
    def __init__(self, runner: Runner, shape: Sequence[int], dtype: np.dtype[Any], /) -> None: ...
    @property
    def shape(self) -> list[int]: ...

class Runner:
    def __init__(self, device: int, report: Callable[[float], None] | None, /) -> None: ...
    @property
    def device(self) -> int: ...
    def borrow(self, export_to_stream: Callable[[int], object], /) -> BorrowedTensor: ...
    def upload(self, array: Array, /) -> DeviceArray: ...
    def download(self, array: DeviceArray, /) -> Array: ...
    def gather(
        self, source: BorrowedTensor | DeviceArray, places: Ints, largest: float, into: DeviceArray, /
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
    def landmark_measures(
        self, panels: DeviceArray, rows: int, measure: int, landmarks: Ints, /
    ) -> Floats: ...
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
    ) -> tuple[Words, Words]: ...
    def digit_histogram(
        self, panels: DeviceArray, rows: int, measure: int, prefix: int, shift: int, /
    ) -> Words: ...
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
