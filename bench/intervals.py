"""Coverage of `effect_size`'s 95% interval, and the tolerance test's level at the true value.

The data are normal, so the Gaussian kernel's true MMD² has a closed form.
"""

import argparse
import math
from dataclasses import dataclass

import numpy as np

import flashmmd as fm
from common import print_header, print_row
from flashmmd._explain.effect import EffectSize

CLUSTER_SHARE = 0.5  # of the variance


@dataclass(frozen=True)
class Problem:
    """x is standard normal. y is `scale` times that, moved by `shift` along one axis."""

    columns: int
    units: tuple[int, int]
    shift: float = 0.0
    scale: float = 1.0
    is_clustered: bool = False

    @property
    def kernel(self) -> fm.Gaussian:
        return fm.Gaussian(math.sqrt(2 * self.columns - 1))  # close to the median distance

    @property
    def truth(self) -> float:
        h2 = self.kernel.bandwidth**2

        def mean_kernel(variance: float, shift: float) -> float:
            return (1 + variance / h2) ** (-self.columns / 2) * math.exp(-(shift**2) / (2 * (h2 + variance)))

        within = mean_kernel(2, 0) + mean_kernel(2 * self.scale**2, 0)
        return max(within - 2 * mean_kernel(1 + self.scale**2, self.shift), 0.0)

    def sample(self, rng: np.random.Generator, units: int) -> tuple[np.ndarray, np.ndarray]:
        rows = rng.normal(size=(units, self.columns))
        if not self.is_clustered:
            return rows, np.arange(units)
        cluster = np.repeat(np.arange(units), rng.integers(1, 10, units))
        noise = rng.normal(size=(len(cluster), self.columns))
        return math.sqrt(CLUSTER_SHARE) * rows[cluster] + math.sqrt(1 - CLUSTER_SHARE) * noise, cluster

    def draw(self, rng: np.random.Generator) -> EffectSize:
        (x, in_x), (y, in_y) = (self.sample(rng, units) for units in self.units)
        y *= self.scale
        y[:, 0] += self.shift
        groups = (in_x, in_y + len(x)) if self.is_clustered else None
        return fm.effect_size(x, y, self.kernel, groups=groups, n_threads=1)


CHANGES = {
    "none": {},
    "shift 0.2": {"shift": 0.2},
    "shift 0.5": {"shift": 0.5},
    "shift 2": {"shift": 2.0},
    "scale 1.2": {"scale": 1.2},
    "scale 2": {"scale": 2.0},
}
DESIGNS = [((20, 20), False), ((200, 200), False), ((300, 40), False), ((40, 30), True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=500)
    trials = parser.parse_args().trials
    print(f"Coverage / level in percent, from {trials:,} trials each. The targets are 95 / 5.")
    print_header("Sizes", "d", *CHANGES)
    rng = np.random.default_rng(0)
    for units, is_clustered in DESIGNS:
        for columns in (1, 10):
            cells = []
            for change in CHANGES.values():
                problem = Problem(columns, units, is_clustered=is_clustered, **change)
                found = [problem.draw(rng) for _ in range(trials)]
                coverage = np.mean([effect.low <= problem.truth <= effect.high for effect in found])
                level = np.mean([effect.exceeds(problem.truth).reject for effect in found])
                cells.append(f"{100 * coverage:.1f} / {100 * level:.1f}")
            print_row(f"{units[0]} v {units[1]} {'clusters' if is_clustered else 'rows'}", columns, *cells)


if __name__ == "__main__":
    main()
