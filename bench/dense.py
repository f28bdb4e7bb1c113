"""Dense MMD tests to time against, for NumPy, CuPy or PyTorch as `xp`.

They are careful ones: float32 Gram matrices, one product per kernel, and quantiles from a sample of the rows.
"""

from typing import Any

import numpy as np
from scipy.spatial.distance import pdist, squareform
from scipy.special import logsumexp

RESAMPLES = 2000


def _cast(array: Any, dtype: Any) -> Any:
    return array.astype(dtype, copy=False) if hasattr(array, "astype") else array.to(dtype)


def _on_host(array: Any) -> np.ndarray:
    return array.cpu().numpy() if hasattr(array, "cpu") else array.get() if hasattr(array, "get") else array


def _labels(xp: Any, rows: int, m: int, dtype: Any) -> Any:
    if xp is np:
        marks = np.random.default_rng(0).permuted(np.tile(np.arange(rows) < m, (RESAMPLES + 1, 1)), axis=1)
    else:
        marks = xp.argsort((xp.rand if hasattr(xp, "rand") else xp.random.rand)(RESAMPLES + 1, rows), 1) < m
    marks[0] = xp.arange(rows) < m
    return _cast(marks, dtype)


def _squared_distances(xp: Any, z: Any) -> Any:
    z = z - z.mean(0)
    norms = (z * z).sum(1)
    return xp.clip(norms[:, None] + norms - 2 * z @ z.T, 0, None)


def _l1_distances(xp: Any, z: Any) -> Any:
    if xp is np:
        return squareform(pdist(z, "cityblock").astype(np.float32))
    return sum(abs(column[:, None] - column) for column in z.T)


def _quantiles(matrix: Any, *shares: float) -> list[float]:
    return np.quantile(_on_host(matrix[:100]), shares).tolist()


def _statistics(xp: Any, gram: Any, labels: Any, m: int) -> np.ndarray:
    n = len(gram) - m
    gram -= gram.mean()
    gram.reshape(-1)[:: m + n + 1] = 0
    row_sums = gram.sum(1)
    both = (_cast(labels @ _cast(gram, labels.dtype), xp.float32) * labels).sum(1)
    both, either = (_on_host(a).astype(float) for a in (both, _cast(labels, xp.float32) @ row_sums))
    rest = float(row_sums.sum()) - 2 * either + both
    return both / (m * (m - 1)) + rest / (n * (n - 1)) - 2 * (either - both) / (m * n)


def dense_mmd(xp: Any, z: Any, m: int) -> float:
    """The median heuristic's p-value. `z` is the pooled float32 rows, whose first m are one sample."""
    squares = _squared_distances(xp, z)
    gram = xp.exp(squares / (-2 * _quantiles(squares, 0.5)[0]))
    values = _statistics(xp, gram, _labels(xp, len(z), m, xp.float32), m)
    return float(np.mean(values >= values[0]))


def dense_fuse(xp: Any, z: Any, m: int, product_type: Any = None) -> float:
    """The p-value of MMD-FUSE."""
    labels, exponents = _labels(xp, len(z), m, product_type or xp.float32), []
    for power, measure in ((2, _squared_distances), (1, _l1_distances)):
        distances = measure(xp, z)
        low, high = np.array(_quantiles(distances, 0.05, 0.95)) ** (1 / power)
        for h in np.linspace(low / 2, 2 * high, 10).tolist():
            gram = xp.exp(distances * (-0.5 / h**2 if power == 2 else -(2**0.5) / h))
            norm = (float(gram.reshape(-1) @ gram.reshape(-1)) - len(z)) ** 0.5
            exponents.append(_statistics(xp, gram, labels, m) * min(m, len(z) - m) ** 3 / norm)
    values = logsumexp(exponents, axis=0)
    return float(np.mean(values >= values[0]))
