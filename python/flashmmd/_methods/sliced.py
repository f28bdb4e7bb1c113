"""The sliced Wasserstein distance under every labelling."""

from collections.abc import Iterator

import numpy as np

from .._base.seed import Seed, Stream
from .._base.types import Floats
from .._engine.cdf_gaps import GapNorm, SortedWalks, exact_points, probe_chunks, sample_extent
from .._engine.estimates import Estimates
from .._engine.runtime import Runtime
from .._kernels.built_in import Measure
from .._rows.samples import Samples
from .._units.permutations import Permutations


def directions(count: int, columns: int, seed: Seed) -> Iterator[Floats]:
    """Yield chunks of uniformly random unit vectors."""
    rng = seed.generator(Stream.PROBES)
    for chunk in probe_chunks(count):
        normal = rng.standard_normal((chunk.stop - chunk.start, columns))
        yield normal / np.linalg.norm(normal, axis=1, keepdims=True)


def _spacings(ordered: Floats) -> Floats:
    return np.diff(ordered, axis=1, append=ordered[:, -1:])


def sliced_wasserstein(
    samples: Samples, permutations: Permutations, n_directions: int, runtime: Runtime
) -> tuple[Floats, float]:
    """Return the distances, and how far rounding may have moved the observed one.

    Along a line, the Wasserstein-1 distance is the area between the two distribution functions.
    """
    shuffled, (m, n) = samples.pooled_as_stored(permutations.order), permutations.sample_sizes
    points = exact_points(shuffled)
    count = n_directions if points.columns > 1 else 1
    walks = SortedWalks(points, permutations.labellings, runtime)
    values = np.zeros(permutations.labellings.count)
    drawn = directions(count, points.columns, permutations.seed)
    for chunk in runtime.progress.track(drawn, len(probe_chunks(count))):
        values += walks.norms(chunk, Measure.DOT, _spacings, GapNorm.SUM).sum(axis=0)
    values /= count * m * n
    # The sums round. So does each projection, which moves the distance by its error over m or n.
    size = points.absolute_sum()
    rounding = np.finfo(np.float64).eps * ((m + n + count) * values[0] + 4 * size / min(m, n))
    # With unequal sizes the values follow an outlier from sample to sample, so their range may mislead.
    varying = np.clip(values, None, values.min() + points.frame.typical_gap)
    estimates = Estimates(varying[None], np.array([rounding / 4]))
    estimates.warn_if_blind(sample_extent(shuffled), is_unbounded=True)
    return values * points.frame.unit, float(rounding * points.frame.unit)
