"""What the permutation tests without `strata=` and `groups=` share."""

from .._checks import warn
from .._input import Samples
from .permutation import Permutations


def warn_if_dependent(samples: Samples, plan: Permutations) -> None:
    if message := plan.dependence_warning(samples.parts):
        warn(f"{message} This test has no groups= option, but mmd_fuse and compare do.")
