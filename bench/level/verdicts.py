"""Judges the outcomes. Every bound is exact, and holds for any p-values that are valid and independent."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np
from scipy import special, stats

from .candidates import CANDIDATES
from .nulls import NULLS

ALPHA = 0.05
FALSE_ALARMS = 0.01  # the chance that correct tests fail a run
_UPPER_LEVELS, _LOWER_LEVELS = (ALPHA, 0.01), (ALPHA, 0.5)
_CHECKS = len(_UPPER_LEVELS) + len(_LOWER_LEVELS) + 1
_GROSSLY_LOW = 1 / 4  # of the level
_FEW_LABELLINGS, _DROWNED = "allow only # labellings", "rounding, so the p-value"
# (tests, nulls, warning): where a warning is right. Elsewhere, it may come only rarely and by chance.
_RIGHT_WARNINGS = [
    ("^mmd_agg_inc", "^2 v", _FEW_LABELLINGS),
    ("chi2", "", "chi-squared"),
]
_RARELY = 0.02


@dataclass(frozen=True)
class Group:
    """P-values that are judged together: a cell's, a test's, a null's, or all."""

    pvalues: np.ndarray
    untied: np.ndarray  # those that should be uniform, and not merely valid
    threshold: float  # for the tail probability of each check

    def rejections(self, level=ALPHA):
        return int(np.count_nonzero(self.pvalues <= level))

    def excesses(self):
        trials, found = len(self.pvalues), []
        for level in _UPPER_LEVELS:
            if stats.binom.sf((count := self.rejections(level)) - 1, trials, level) < self.threshold:
                found.append(f"rejects {count} of {trials} at {level}")
        gap = np.max(np.arange(1, trials + 1) / trials - np.sort(self.pvalues), initial=0)
        if trials and special.smirnov(trials, gap) < self.threshold:
            found.append(f"the distribution of {trials} p-values is up to {gap:.3f} above the uniform")
        return found

    def shortfalls(self):
        trials = len(self.untied)
        counts = {level: np.count_nonzero(self.untied <= level) for level in _LOWER_LEVELS}
        return [
            f"rejects only {count} of {trials} at {level}"
            for level, count in counts.items()
            if count < _GROSSLY_LOW * level * trials
            and stats.binom.cdf(count, trials, level) < self.threshold
        ]

    def detectable_rate(self):
        """The true rejection rate at ALPHA that fails this group nine times in ten."""
        trials = len(self.pvalues)
        least = stats.binom.isf(self.threshold, trials, ALPHA) + 1
        return stats.beta.ppf(0.9, least, trials - least + 1) if least <= trials else np.nan


def _is_exact(test):
    return not (CANDIDATES[test].is_asymptotic or CANDIDATES[test].is_control)


def _should_be_uniform(test, null, outcomes):
    is_powerless = any(_FEW_LABELLINGS in warning or _DROWNED in warning for warning in outcomes.warnings)
    return not (CANDIDATES[test].is_discrete or NULLS[null].has_ties or is_powerless)


def groups(found):
    """By (test, null), where None pools them. The four kinds of group share the false alarms equally."""
    members = defaultdict(list)
    for test, null in found:
        keys = [(test, null), (test, None)] + [(None, null), (None, None)] * _is_exact(test)
        for key in keys:
            members[key].append((test, null))
    kinds = Counter((test is None, null is None) for test, null in members)
    return {
        (test, null): Group(
            np.array([p for cell in cells for p in found[cell].pvalues]),
            np.array(
                [p for cell in cells if _should_be_uniform(*cell, found[cell]) for p in found[cell].pvalues]
            ),
            FALSE_ALARMS / (4 * _CHECKS * kinds[test is None, null is None]),
        )
        for (test, null), cells in members.items()
    }


def _faults(test, null, outcomes):
    if outcomes.errors:
        yield f"{len(outcomes.errors)} of {outcomes.trials} trials failed; {outcomes.errors[0]}"
    for warning, count in Counter(outcomes.warnings).items():
        if any(all(map(re.search, patterns, (test, null, warning))) for patterns in _RIGHT_WARNINGS):
            continue
        is_rare = stats.binom.sf(count - 1, outcomes.trials, _RARELY) > 1e-6
        if not (warning.startswith("FlashmmdWarning") and is_rare):
            yield f"{count} of {outcomes.trials} trials gave {warning}"


def failures(found):
    """As (test, null, reason)."""
    failed = [(*cell, fault) for cell, outcomes in found.items() for fault in _faults(*cell, outcomes)]
    for (test, null), group in groups(found).items():
        if test is None or _is_exact(test):
            failed += [(test, null, reason) for reason in group.excesses() + group.shortfalls()]
        elif CANDIDATES[test].is_control and null is not None and not group.excesses():
            failed.append((test, null, "this broken test was not caught"))
        if test is not None and null is None:
            elsewhere = sum(len(o.on_other_engine) for (name, _), o in found.items() if name == test)
            if elsewhere > len(group.pvalues) / 2:
                failed.append((test, null, f"{elsewhere} trials did not use {CANDIDATES[test].engine}"))
    return failed
