"""Estimates a test's rejection rate by simulation."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._base.checks import whole_number
from .._base.limits import MOST_TRIALS
from .._base.machine import require_memory, require_room_to_import
from .._base.progress import Progress
from .._base.record import Record
from .._base.seed import Seed, Stream
from .._base.types import Floats, Rng


class PowerEstimate(Record):
    """`power` is the share of trials that rejected; `low` and `high` are its exact 95% interval."""

    power: float
    standard_error: float
    low: float
    high: float
    pvalues: Floats
    seed: int

    def __float__(self) -> float:
        return self.power

    def __repr__(self) -> str:
        return (
            f"Rejected in {self.power:.1%} of {len(self.pvalues):,} trials "
            f"(95% interval {self.low:.1%} to {self.high:.1%})."
        )


def power(
    test: Callable[..., Any],
    sampler: Callable[..., Any],
    *,
    n_trials: int = 200,
    rng: Rng = None,
    progress: bool | None = None,
) -> PowerEstimate:
    """Estimate how often a test rejects: its power or, if the samples are alike, its level.

    Parameters
    ----------
    test : callable
        Called as ``test(x, y, rng=seed)``. Any flashmmd test will do; bind its options, such as `alpha`,
        with `functools.partial`.
    sampler : callable
        Called as ``sampler(rng=generator)``, and returns ``(x, y)``.
    n_trials : int
    rng : None, int or numpy.random.Generator
        With one seed, different tests see the same samples.
    progress : bool, optional
        As for `mmd_fuse`.

    Returns
    -------
    PowerEstimate
        It has `power`, `standard_error`, `low`, `high`, `pvalues`, `seed` and `to_dict()`.

    Examples
    --------
    >>> import flashmmd as fm
    >>> sampler = lambda rng: fm.datasets.gaussian_mixture(200, std=4, rng=rng)
    >>> fm.power(fm.mmd_fuse, sampler, n_trials=5, rng=0).power
    1.0
    """
    require_room_to_import("scipy.special")
    from scipy.special import betaincinv

    for name, value in (("test", test), ("sampler", sampler)):
        if not callable(value):
            kind = type(value).__name__
            raise TypeError(f"{name} must be a function, not {kind}. Pass it without calling it.")
    n_trials, seed = whole_number(n_trials, "n_trials", 1, MOST_TRIALS), Seed.from_rng(rng)
    require_memory(8 * n_trials, "Use fewer trials.")
    seeds, pvalues, rejections = seed.generator(Stream.TRIALS), np.empty(n_trials), 0
    with Progress("Power", progress) as bar:
        for trial in bar.track(range(n_trials), n_trials):
            for_data, for_test = Seed.from_rng(seeds), Seed.from_rng(seeds)
            samples = sampler(rng=np.random.default_rng(for_data.value))
            if not hasattr(samples, "__len__") or len(samples) != 2:
                raise TypeError("sampler must return the two samples, as (x, y).")
            result = test(*samples, rng=for_test.value)
            if not (hasattr(result, "reject") and hasattr(result, "pvalue")):
                raise TypeError(f"test must return a result with pvalue and reject, not {result!r}.")
            pvalues[trial] = result.pvalue
            rejections += bool(result.reject)
    rate, others = rejections / n_trials, n_trials - rejections
    low = float(betaincinv(rejections, others + 1, 0.025)) if rejections else 0.0
    high = float(betaincinv(rejections + 1, others, 0.975)) if others else 1.0
    error = (rate * (1 - rate) / n_trials) ** 0.5
    return PowerEstimate(
        power=rate, standard_error=error, low=low, high=high, pvalues=pvalues, seed=seed.value
    )
