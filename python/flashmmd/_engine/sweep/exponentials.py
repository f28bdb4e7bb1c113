"""Kernels as sums of exponentials of the distance, which is the form that the sweep engine takes."""

from dataclasses import dataclass

from ..._kernels.built_in import Energy, Gaussian, Kernel, Laplace, Matern

# This is (rate, weight), as in csrc/cpu/exponential.hpp.
Term = tuple[complex, complex]

# These give exp(-t² / 2) to within 3e-14 for all t >= 0. They come from bench/gaussian_terms.py.
GAUSSIAN_TERMS: tuple[Term, ...] = (
    ((3.568722496035548 + 0.3318479112470495j), (108.81361222534626 + 271.33951231339023j)),
    ((3.561861141890733 + 0.9988296942745405j), (-167.93884718473885 - 77.33170110981806j)),
    ((3.547887828717623 + 1.6760760287665404j), (69.14554482338052 - 22.213663012912324j)),
    ((3.5262485181870313 + 2.3719433572641444j), (-8.845366846699745 + 14.543998524460088j)),
    ((3.495947875124353 + 3.0977493323207543j), (-0.26273220317025736 - 2.1985068783233572j)),
    ((3.455218144173694 + 3.871083595479693j), (0.09083628232699817 + 0.10705173433927782j)),
    ((3.400597006541095 + 4.724747131948781j), (-0.0030624346363747907 - 0.001399147154946451j)),
    ((3.3232166586700864 + 5.742908783672661j), (1.5338191434892082e-05 + 5.035618047794122e-06j)),
)
_MOST_SCALE = 1e300  # This keeps a rate finite, and away from the 0 that means Energy.


def has_terms(kernel: Kernel) -> bool:
    """Return whether the kernel has this form in one column, where the two distances are the same."""
    is_exponential = isinstance(kernel, Laplace) or (isinstance(kernel, Matern) and kernel.nu == 0.5)
    return (
        is_exponential or isinstance(kernel, Gaussian) or (isinstance(kernel, Energy) and kernel.power == 1)
    )


@dataclass(frozen=True)
class Expansion:
    terms: list[Term]
    width: float  # This is the bandwidth in the frame's units, or 0 for Energy.
    is_smooth: bool

    @classmethod
    def of(cls, kernel: Kernel, unit: float) -> "Expansion":
        if isinstance(kernel, Energy):
            return cls([(0, unit)], 0.0, False)
        scale = min(max(kernel._spec(unit, 1)[2], 1 / _MOST_SCALE), _MOST_SCALE)
        is_smooth = isinstance(kernel, Gaussian)
        shape = GAUSSIAN_TERMS if is_smooth else ((1, 1),)
        return cls([(rate * scale, weight) for rate, weight in shape], 1 / scale, is_smooth)

    @property
    def peak(self) -> float:
        """Return the kernel at distance 0."""
        return 1.0 if self.width else 0.0

    @property
    def gain(self) -> float:
        """Return the size of the terms that cancel to give the peak, which sets their rounding."""
        return self.peak * sum(abs(weight) for _, weight in self.terms)

    def squared_terms(self) -> list[Term]:
        """Return the terms of the kernel's square, which is the same kernel but narrower. Energy has none."""
        return [(rate * (2**0.5 if self.is_smooth else 2), weight) for rate, weight in self.terms]
