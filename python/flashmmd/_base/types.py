"""Type aliases."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]
Words: TypeAlias = NDArray[np.uint64]
Rng: TypeAlias = int | np.random.Generator | None
# This is (formula, measure, scale, shape, offset), as in csrc/core/kernels.hpp.
KernelSpec: TypeAlias = tuple[int, int, float, float, float]
# This is (kind, kernel, parameters, weights), as in csrc/bindings/cpu_table.cpp.
TermSpec: TypeAlias = tuple[int, KernelSpec, tuple[float, ...], Floats]
