"""A bank holds the kernels of one call. Some of their bandwidths wait for the pooled distances."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._base.checks import whole_number
from .._base.limits import MOST_KERNELS, require_few_kernels
from .._base.types import Floats
from . import built_in
from .bandwidths import PooledDistances, median_grid
from .built_in import DISTANCES, MATERN_ORDERS, Kernel, Matern, Measure, ScaledKernel
from .own import DistanceKernel, FunctionKernel

KernelsLike: TypeAlias = str | Kernel | Iterable[str | Kernel] | None
Scalable: TypeAlias = ScaledKernel | DistanceKernel

_DEFAULT_FAMILIES = ("laplace", "gaussian")
_MATERN = {f"matern_{nu}_{metric}": Matern(1, nu, metric) for metric in ("l1", "l2") for nu in MATERN_ORDERS}
_FAMILIES: dict[str, ScaledKernel] = {
    "gaussian": built_in.Gaussian(1),
    "laplace": built_in.Laplace(1),
    "imq": built_in.IMQ(1),
    "rational_quadratic": built_in.RationalQuadratic(1),
    "matern": Matern(1),
    **_MATERN,
}
_ALL_FAMILIES = (*_MATERN, "gaussian", "imq")


@dataclass(frozen=True)
class Grid:
    """A method's rule for bandwidths."""

    rule: Callable[[PooledDistances, int], Floats]
    # Where the method's paper writes a kernel with other constants, this has our bandwidth over the paper's.
    conversions: Mapping[type[Kernel], float]
    usual_size: int = 10  # A family gets this many bandwidths unless the caller says otherwise.


@dataclass(frozen=True)
class _Family:
    template: Scalable
    grid: Grid
    size: int
    is_median: bool = True  # This says that a family of one takes the median distance.

    def kernels(self, distances: Mapping[Measure, PooledDistances]) -> list[Kernel]:
        rule = median_grid if self.size == 1 and self.is_median else self.grid.rule
        bandwidths = rule(distances[self.template._measure], self.size)
        conversion = self.grid.conversions.get(type(self.template), 1.0)
        return _with_bandwidths(self.template, (conversion * bandwidths).tolist())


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
        """Return the kernels in order, with a placeholder for each bandwidth that is not known yet."""
        by_entry = ([e.template] * e.size if isinstance(e, _Family) else [e] for e in self.entries)
        return [kernel for kernels in by_entry for kernel in kernels]

    @property
    def function_kernels(self) -> list[FunctionKernel]:
        return [kernel for kernel in self.templates if isinstance(kernel, FunctionKernel)]

    @property
    def distances(self) -> list[Measure]:
        """Return the distances that the kernels read."""
        return sorted({kernel._measure for kernel in self.templates} & set(DISTANCES))

    @property
    def wanted_distances(self) -> list[Measure]:
        """Return the distances whose quantiles the bandwidths need."""
        return sorted({entry.template._measure for entry in self.entries if isinstance(entry, _Family)})

    @property
    def smallest_given_bandwidth(self) -> float:
        given = (entry.bandwidth or np.inf for entry in self.entries if isinstance(entry, Scalable))
        return min(given, default=np.inf)

    def with_rule(self, rule: Callable[[PooledDistances, int], Floats]) -> "Bank":
        """Return the same bank with another rule for its families' bandwidths."""
        entries = list(self.entries)
        for k, entry in enumerate(entries):
            if isinstance(entry, _Family):
                entries[k] = _Family(entry.template, Grid(rule, entry.grid.conversions), entry.size, False)
        return dataclasses.replace(self, entries=tuple(entries))

    def kernels(self, distances: Mapping[Measure, PooledDistances]) -> tuple[Kernel, ...]:
        """Return the kernels in order, with each family's bandwidths chosen from these distances."""
        by_entry = (e.kernels(distances) if isinstance(e, _Family) else [e] for e in self.entries)
        return tuple(kernel for kernels in by_entry for kernel in kernels)

    @property
    def reads_data(self) -> bool:
        """Return whether the samples hold data, and not row indices into a precomputed matrix."""
        return self.templates[0]._measure != Measure.MATRIX

    def require_no_masks(self, has_booleans: bool) -> None:
        if has_booleans and not self.reads_data:
            raise TypeError(
                "A Precomputed kernel takes row indices, not masks. Pass numpy.flatnonzero(mask)."
            )


def listed_kernels(kernels: object) -> list[object]:
    return list(kernels) if isinstance(kernels, Iterable) and not isinstance(kernels, str) else [kernels]


def is_family(item: object) -> bool:
    """Return whether the item's bandwidths are to come from the data."""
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
    """Return a bank in which every kernel is fully specified."""
    expected = "a kernel such as flashmmd.Gaussian(1.0)"
    return Bank(tuple(_require_kernel(item, expected) for item in listed_kernels(kernels)))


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
    """Return a bank in which each family stands for these bandwidths, or `n_bandwidths` from the grid."""
    items = listed_kernels(_DEFAULT_FAMILIES if kernels is None else kernels)
    if bandwidths is not None and n_bandwidths is not None:
        raise ValueError("Pass bandwidths or n_bandwidths, not both.")
    if (bandwidths is not None or n_bandwidths is not None) and not any(map(is_family, items)):
        raise ValueError("bandwidths and n_bandwidths apply to family names, but kernels has none.")
    size = grid.usual_size if n_bandwidths is None else n_bandwidths
    size = whole_number(size, "n_bandwidths", 1, MOST_KERNELS)
    require_few_kernels(1 if bandwidths is None else np.size(bandwidths))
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
