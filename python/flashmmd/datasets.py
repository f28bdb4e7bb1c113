"""The synthetic problems on which two-sample tests are usually compared.

Each sampler returns ``(x, y)``, with `n` independent rows in each, and takes `rng`: None, an integer or a
`numpy.random.Generator`.
"""

import numpy as np

from ._base.checks import flag, positive_number, real_number, whole_number
from ._base.limits import MOST_ROWS
from ._base.machine import require_copies
from ._base.seed import Seed, Stream
from ._base.types import Floats, Rng

__all__ = ["blobs", "gaussian_mixture", "hdgm", "perturbed_uniform"]

_MOST_CELLS = 1 << 24  # Each cell of `perturbed_uniform` holds a sign in memory.


def _start(n: int, columns: int, rng: Rng) -> tuple[int, np.random.Generator]:
    n = whole_number(n, "n", 1, MOST_ROWS)
    require_copies(3 * n * columns, "Use fewer rows.")
    return n, Seed.from_rng(rng).generator(Stream.DATA)


def _correlate(noise: Floats, correlation: Floats) -> None:
    """Correlate the first two columns of standard normal rows, in place."""
    noise[:, 1] = correlation * noise[:, 0] + np.sqrt(1 - correlation**2) * noise[:, 1]


def gaussian_mixture(n: int, *, std: float = 1.6, rng: Rng = None) -> tuple[Floats, Floats]:
    """Draw four standard normal clusters at (±20, ±20). In y, that at (-20, -20) has deviation `std`.

    ``std=1`` is the null. From Biggs, Schrab and Gretton, MMD-FUSE, NeurIPS 2023.
    """
    std, (n, generator) = positive_number(std, "std"), _start(n, 2, rng)
    centres, noise = generator.choice([-20.0, 20.0], (2, n, 2)), generator.standard_normal((2, n, 2))
    noise[1, (centres[1] < 0).all(axis=1)] *= std
    return centres[0] + noise[0], centres[1] + noise[1]


def _wave(position: Floats) -> Floats:
    """Return a wave on [0, 1): a smooth bump that reaches 1, and then its negative."""
    within = 4 * (position % 0.5) - 1
    return np.where(position < 0.5, 1.0, -1.0) * np.exp(1 - 1 / np.maximum(1 - within**2, 1e-3))


def perturbed_uniform(
    n: int, *, d: int = 1, amplitude: float = 0.3, waves: int = 2, random_signs: bool = True, rng: Rng = None
) -> tuple[Floats, Floats]:
    """Draw y uniformly from the unit cube in `d` dimensions, and x with a density of 1 ± `amplitude`.

    The density has `waves` ripples on each axis. With `random_signs`, every call flips each cell's ripple at
    random. ``amplitude=0`` is the null. From Schrab et al., MMD Aggregated Two-Sample Test, JMLR 2023.
    """
    d, waves = whole_number(d, "d", 1, 24), whole_number(waves, "waves", 1, _MOST_CELLS)
    if not 0 <= real_number(amplitude, "amplitude") <= 1:
        raise ValueError(f"amplitude must be from 0 to 1, or the density would be negative, not {amplitude}.")
    if waves**d > _MOST_CELLS:
        raise ValueError(f"{waves} waves in {d} dimensions make over {_MOST_CELLS:,} cells. Use fewer.")
    n, generator = _start(n, d, rng)
    signs = generator.choice([-1, 1] if flag(random_signs, "random_signs") else [1], (waves,) * d)
    x = np.empty((0, d))
    while len(x) < n:
        proposed = generator.random((n, d))
        cells, positions = np.divmod(proposed * waves, 1)
        density = 1 + amplitude * signs[tuple(cells.astype(np.intp).T)] * _wave(positions).prod(axis=1)
        x = np.vstack([x, proposed[generator.random(n) * (1 + amplitude) < density]])
    return x[:n], generator.random((n, d))


def blobs(n: int, *, null: bool = False, rng: Rng = None) -> tuple[Floats, Floats]:
    """Draw nine normal blobs of variance 0.03 on a 3 by 3 grid. In y, all but the middle are correlated.

    From Liu et al., Learning Deep Kernels for Non-Parametric Two-Sample Tests, ICML 2020, as the paper
    states it: its code rotates the blobs' axes, and so changes their marginal variances too.
    """
    n, generator = _start(n, 2, rng)
    blob, noise = generator.integers(9, size=(2, n)), generator.standard_normal((2, n, 2))
    if not flag(null, "null"):
        covariances = 0.02 + 0.002 * np.arange(4)
        _correlate(noise[1], np.concatenate([-covariances, [0], covariances])[blob[1]] / 0.03)
    x, y = np.stack(np.divmod(blob, 3), axis=-1) + np.sqrt(0.03) * noise
    return x, y


def hdgm(n: int, *, d: int = 10, null: bool = False, rng: Rng = None) -> tuple[Floats, Floats]:
    """Draw two standard normal modes, at 0 and 0.5 in each of `d` columns.

    In y, the first two columns have correlation 0.5 in one mode and -0.5 in the other. From Liu et al., as
    `blobs` is. Each row picks its mode, where their code fixes the modes' counts.
    """
    d = whole_number(d, "d", 2, MOST_ROWS)
    n, generator = _start(n, d, rng)
    mode, noise = generator.integers(2, size=(2, n)), generator.standard_normal((2, n, d))
    if not flag(null, "null"):
        _correlate(noise[1], 0.5 - mode[1])
    x, y = 0.5 * mode[..., None] + noise
    return x, y
