"""Random Fourier features are the cosine and sine of a row's projections on random frequencies."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ... import _cpu
from ..._base.machine import require_copies
from ..._base.seed import Seed, Stream
from ..._base.types import Floats
from ..._kernels.built_in import Gaussian, Kernel, Matern, Measure, ScaledKernel, smallest_bandwidth
from ..frame import Frame
from ..points import Points
from ..reference import Reference
from ..runtime import Runtime
from .sums import BLOCK_FEATURES, LARGEST_CODE, FeatureSums, KernelFeatures

_BLOCK_WAVES = BLOCK_FEATURES // 2  # Each wave gives a cosine and a sine.


def spectral_family(kernel: Kernel) -> ScaledKernel:
    """Return the kernel at bandwidth 1, or refuse it if its spectrum cannot be sampled."""
    lacks_spectrum = isinstance(kernel, Matern) and kernel.metric == "l1" and kernel.nu != 0.5
    if isinstance(kernel, ScaledKernel) and not lacks_spectrum:
        return replace(kernel, bandwidth=1.0)
    name = f"Matern(nu={kernel.nu}, metric='l1')" if isinstance(kernel, Matern) else type(kernel).__name__
    raise ValueError(
        f"rff_test has no random Fourier features for {name}. It takes Gaussian, Laplace, IMQ, "
        "RationalQuadratic, and Matern on 'l2'. Use nystrom_test for other kernels."
    )


def _orthogonal_normals(count: int, columns: int, rng: np.random.Generator) -> Floats:
    """Return standard normal vectors. Runs of them are orthogonal, so that no direction is left out."""
    run = min(count, columns)
    bases, triangles = np.linalg.qr(rng.standard_normal((-(-count // run), columns, run)))
    bases *= np.where(np.diagonal(triangles, axis1=1, axis2=2) < 0, -1, 1)[:, None]
    directions = bases.transpose(0, 2, 1).reshape(-1, columns)[:count]
    return np.asarray(directions * np.sqrt(rng.chisquare(columns, (count, 1))))


def _frequencies(family: ScaledKernel, count: int, columns: int, rng: np.random.Generator) -> Floats:
    if family._measure == Measure.L1:
        return rng.standard_cauchy((count, columns))
    normals = _orthogonal_normals(count, columns, rng)
    if isinstance(family, Gaussian):
        return normals
    # The others are mixtures of Gaussian kernels.
    shape = family._shape()[1]
    gammas = rng.standard_gamma(shape, (count, 1)) / shape
    return np.asarray(normals * gammas ** (-0.5 if isinstance(family, Matern) else 0.5))


@dataclass(frozen=True)
class _Waves:
    blocks: int
    gain: float

    def embed(self, codes: Floats, runtime: Runtime) -> Floats:
        return self.gain * codes


@dataclass(frozen=True)
class _WaveMap:
    anchors: Points
    kernels: dict[int, KernelFeatures]
    turns: list[float]

    @classmethod
    def of(cls, kernels: dict[int, Kernel], frequencies: Floats, frame: Frame) -> "_WaveMap":
        """Return the map for kernels that differ only in bandwidth."""
        count, columns = frequencies.shape
        # A frequency of 0 gives constant features, which add nothing.
        padded = np.vstack([frequencies, np.zeros((-count % _BLOCK_WAVES, columns))])
        as_they_are = replace(frame, origin=np.zeros(columns), unit=1.0)
        anchors = replace(Points.of(padded, as_they_are), frame=frame)
        waves = _Waves(len(padded) // _BLOCK_WAVES, 2 / LARGEST_CODE / math.sqrt(count))
        turns = [spec[2] / math.tau for spec in anchors.specs(list(kernels.values()))]
        return cls(anchors, dict.fromkeys(kernels, waves), turns)

    def codes(self, points: Points, runner: _cpu.Runner) -> NDArray[np.uint16]:
        return runner.wave_codes(*points.native, *self.anchors.native, self.turns)


class FourierSums(FeatureSums):
    """Sums random Fourier features. They come in pairs, so an odd number is rounded up."""

    def __init__(
        self,
        reference: Reference,
        kernels: Sequence[Kernel],
        features: int,
        labellings: int,
        runtime: Runtime,
        seed: Seed,
    ) -> None:
        rng = seed.generator(Stream.PROBES)
        families: dict[ScaledKernel, dict[int, Kernel]] = {}
        for position, kernel in enumerate(kernels):
            families.setdefault(spectral_family(kernel), {})[position] = kernel
        count, columns = -(-features // 2), reference.rows.shape[1]
        require_copies(count * columns * (len(families) + 2), "Use fewer features.")
        frame = reference.frame(smallest_bandwidth(kernels))
        maps = [
            _WaveMap.of(group, _frequencies(family, count, columns, rng), frame)
            for family, group in families.items()
        ]
        super().__init__(maps, 2 * count, labellings, runtime)
