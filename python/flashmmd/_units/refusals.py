"""Lets a test say why it cannot take an option that chooses the units."""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_REMEDY = "Use compare, mmd_fuse, mmd_agg, mmd_test or energy_test."
SPLITS_ROWS = "splits the rows at random into a part to train on and a part to test"
READS_ROWS = "reads one number or a few for each row and sums no kernel"


def refusing(
    design: str, permute: str | None = None, permutes: str = "rows"
) -> Callable[[Callable[_Arguments, _Result]], Callable[_Arguments, _Result]]:
    """Return a decorator that refuses strata, groups and, if `permute` is given, other units.

    `design` and `permute` are the reasons, which follow the test's name. `permutes` is what the test does
    exchange, and is accepted beside "auto".
    """

    def decorate(test: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
        @functools.wraps(test)
        def checked(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Result:
            for option in ("strata", "groups"):
                if options.pop(option, None) is not None:
                    raise ValueError(f"{test.__name__} {design}, so it cannot keep to {option}=. {_REMEDY}")
            if permute and (asked := options.get("permute", "auto")) not in ("auto", permutes):
                raise ValueError(
                    f"{test.__name__} {permute}, so it cannot take permute={asked!r}. Leave it out."
                )
            return test(*arguments, **options)

        return checked

    return decorate
