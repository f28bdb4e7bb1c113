"""Banks: the kernels of one call, some of whose bandwidths wait for the pooled distances."""

import dataclasses
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._base.checks import whole_number
from .._base.limits import MOST_KERNELS, apparent_shape, listed_kernels, require_few_kernels
from .._base.types import Floats
from .bandwidths import PooledDistances, median_grid
from .built_in import (
    DISTANCES,
    IMQ,
    MATERN_ORDERS,
    Gaussian,
    Kernel,
    Laplace,
    Matern,
    Measure,
    RationalQuadratic,
    ScaledKernel,
)
from .own import DistanceKernel, OwnKernel

KernelsLike: TypeAlias = str | Kernel | Iterable[str | Kernel] | None
Scalable: TypeAlias = ScaledKernel | DistanceKernel

_DEFAULT_FAMILIES = ("laplace", "gaussian")
_DEFAULT_BANDWIDTHS = 10
_MATERN = {f"matern_{nu}_{metric}": Matern(1, nu, metric) for metric in ("l1", "l2") for nu in MATERN_ORDERS}
_FAMILIES: dict[str, ScaledKernel] = {
    "gaussian": Gaussian(1),
    "laplace": Laplace(1),
    "imq": IMQ(1),
    "rational_quadratic": RationalQuadratic(1),
    "matern": Matern(1),
    **_MATERN,
}
_ALL_FAMILIES = (*_MATERN, "gaussian", "imq")


@dataclass(frozen=True)
class Grid:
    """A method's rule for bandwidths."""

    rule: Callable[[PooledDistances, int], Floats]
    # Where the method's paper writes a kernel with other constants: our bandwidth over the paper's.
    conversions: Mapping[type[Kernel], float]


@dataclass(frozen=True)
class _Family:
    template: Scalable
    grid: Grid
    size: int
    is_median: bool = True  # if there is only one

    def kernels(self, distances: PooledDistances) -> list[Kernel]:
        conversion = self.grid.conversions.get(type(self.template), 1.0)
        rule = median_grid if self.size == 1 and self.is_median else self.grid.rule
        return _with_bandwidths(self.template, (conversion * rule(distances, self.size)).tolist())


def _with_bandwidths(template: Scalable, bandwidths: list[float]) -> list[Kernel]:
    return [dataclasses.replace(template, bandwidth=bandwidth) for bandwidth in bandwidths]


@dataclass(frozen=True)
class Bank:
    entries: tuple[Kernel | _Family, ...]
    # Any kernels of about these shapes will do, so the count engine need not bound its error.
    skips_error_bound: bool = False
    # Its statistics vary less than under plain permutations, so the count engine should use all its bins.
    has_narrow_null: bool = False

    def __post_init__(self) -> None:
        size = sum(entry.size if isinstance(entry, _Family) else 1 for entry in self.entries)
        require_few_kernels(size)
        if not size:
            raise ValueError(f"A bank needs from 1 to {MOST_KERNELS:,} kernels, but this one has 0.")
        if len({kernel._measure == Measure.MATRIX for kernel in self.templates}) > 1:
            raise ValueError(
                "Precomputed kernels read the samples as row indices and the others read them as data, so "
                "one bank cannot hold both. Precompute all of them, or none."
            )

    @property
    def templates(self) -> list[Kernel]:
        """The kernels in order, with a placeholder for each bandwidth that is not known yet."""
        return [
            kernel
            for entry in self.entries
            for kernel in ([entry.template] * entry.size if isinstance(entry, _Family) else [entry])
        ]

    @property
    def own_kernels(self) -> list[OwnKernel]:
        return [kernel for kernel in self.templates if isinstance(kernel, OwnKernel)]

    @property
    def distances(self) -> list[Measure]:
        """Those that the kernels read."""
        return sorted({kernel._measure for kernel in self.templates} & set(DISTANCES))

    @property
    def wanted_distances(self) -> list[Measure]:
        """Those whose quantiles the bandwidths need."""
        return sorted({entry.template._measure for entry in self.entries if isinstance(entry, _Family)})

    @property
    def smallest_given_bandwidth(self) -> float:
        return min(
            (entry.bandwidth or np.inf for entry in self.entries if isinstance(entry, Scalable)),
            default=np.inf,
        )

    def with_rule(self, rule: Callable[[PooledDistances, int], Floats]) -> "Bank":
        """The same bank, with another rule for its families' bandwidths."""
        entries = (
            dataclasses.replace(entry, grid=Grid(rule, entry.grid.conversions), is_median=False)
            if isinstance(entry, _Family)
            else entry
            for entry in self.entries
        )
        return dataclasses.replace(self, entries=tuple(entries))

    def kernels(self, distances: Mapping[Measure, PooledDistances]) -> tuple[Kernel, ...]:
        return tuple(
            kernel
            for entry in self.entries
            for kernel in (
                entry.kernels(distances[entry.template._measure]) if isinstance(entry, _Family) else [entry]
            )
        )

    def require_no_masks(self, has_booleans: bool) -> None:
        if has_booleans and self.templates[0]._measure == Measure.MATRIX:
            raise TypeError(
                "A Precomputed kernel takes row indices, not masks. Pass numpy.flatnonzero(mask)."
            )


def _listed(kernels: object) -> list[object]:
    if isinstance(kernels, Iterable) and not isinstance(kernels, str):
        return listed_kernels(kernels)
    return [kernels]


def is_family(item: object) -> bool:
    """Whether its bandwidths are to come from the data."""
    return isinstance(item, str) or (isinstance(item, DistanceKernel) and item.bandwidth is None)


def _require_kernel(item: object, expected: str) -> Kernel:
    if isinstance(item, Kernel) and is_family(item):
        raise ValueError(f"{item} needs a bandwidth here. Only the tests choose one from the data.")
    if isinstance(item, type) and issubclass(item, Kernel):
        raise TypeError(f"{item.__name__} is a class. Pass an instance of it, such as {item.__name__}(...).")
    if not isinstance(item, Kernel):
        remedy = " Wrap a function in flashmmd.DistanceKernel or flashmmd.BlockKernel." * callable(item)
        raise TypeError(f"Expected {expected}, not {item!r}.{remedy}")
    return item


def given_bank(kernels: Kernel | Iterable[Kernel]) -> Bank:
    """A bank in which every kernel is fully specified."""
    expected = "a kernel such as flashmmd.Gaussian(1.0)"
    return Bank(tuple(_require_kernel(item, expected) for item in _listed(kernels)))


def family_bank(templates: Iterable[ScaledKernel], grid: Grid, size: int) -> Bank:
    return Bank(tuple(_Family(template, grid, size) for template in templates))


def _templates(name: object) -> list[Scalable]:
    if isinstance(name, DistanceKernel):
        return [name]
    assert isinstance(name, str)
    if name.lower() == "all":
        return [_FAMILIES[family] for family in _ALL_FAMILIES]
    if name.lower() not in _FAMILIES:
        raise ValueError(f"Unknown kernel family {name!r}. Choose from {', '.join(_FAMILIES)} or all.")
    return [_FAMILIES[name.lower()]]


def make_bank(
    kernels: KernelsLike, grid: Grid, bandwidths: ArrayLike | None = None, n_bandwidths: int | None = None
) -> Bank:
    """Each family name stands for the given bandwidths, or for `n_bandwidths` from the grid."""
    items = _listed(_DEFAULT_FAMILIES if kernels is None else kernels)
    if bandwidths is not None and n_bandwidths is not None:
        raise ValueError("Pass bandwidths or n_bandwidths, not both.")
    if (bandwidths is not None or n_bandwidths is not None) and not any(map(is_family, items)):
        raise ValueError("bandwidths and n_bandwidths apply to family names, but kernels has none.")
    size = (
        _DEFAULT_BANDWIDTHS
        if n_bandwidths is None
        else whole_number(n_bandwidths, "n_bandwidths", 1, MOST_KERNELS)
    )
    require_few_kernels(math.prod(apparent_shape(bandwidths)))
    given = None if bandwidths is None else np.ravel(bandwidths).tolist()
    if given == []:
        raise ValueError("bandwidths is empty. Leave it out to have them chosen from the data.")

    entries: list[Kernel | _Family] = []
    for item in items:
        if not is_family(item):
            entries.append(_require_kernel(item, "a family name or a kernel such as flashmmd.Gaussian(1.0)"))
            continue
        for template in _templates(item):
            entries += [_Family(template, grid, size)] if given is None else _with_bandwidths(template, given)
            require_few_kernels(len(entries))
    return Bank(tuple(entries))
