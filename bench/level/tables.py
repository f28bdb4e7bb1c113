"""The Markdown for docs/calibration.md."""

import numpy as np

from . import verdicts
from .candidates import CANDIDATES
from .nulls import NULLS

_FEWEST_FOR_A_RATE = 100
_OFTEN = 0.1


def _percent(share):
    return "none" if np.isnan(share) else f"{100 * share:.1f}"


def _rate(pvalues, level=verdicts.ALPHA):
    count, trials = np.count_nonzero(np.asarray(pvalues) <= level), len(pvalues)
    return _percent(count / trials) if trials >= _FEWEST_FOR_A_RATE else f"{count}/{trials}"


def _entry(cells, is_too_high):
    """Of one test, on one null or on several."""
    if not cells:
        return ""
    if any(outcomes.errors for outcomes in cells):
        return "**error**"
    pvalues = [p for outcomes in cells for p in outcomes.pvalues]
    if not pvalues:
        return "refused"
    elsewhere = sum(len(outcomes.on_other_engine) for outcomes in cells)
    text = f"**{_rate(pvalues)}**" if is_too_high else _rate(pvalues)
    return text + "†" * (elsewhere > _OFTEN * len(pvalues))


def _summary(group):
    overall = f"**{_rate(group.pvalues)}**" if group.excesses() else _rate(group.pvalues)
    return [overall, _rate(group.pvalues, 0.01), f"{len(group.pvalues):,}", _percent(group.detectable_rate())]


def _markdown(header, rows):
    lines = [header, ["---"] + ["--:"] * (len(header) - 1), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def render(found, failures):
    groups = verdicts.groups(found)
    tests = [test for test in CANDIDATES if (test, None) in groups]
    nulls = [null for null in NULLS if (None, null) in groups]
    columns = {}
    for null in NULLS:
        if any(name == null for _, name in found):
            columns.setdefault("real sets" if NULLS[null].is_real else null, []).append(null)

    def row(test):
        entries = []
        for members in columns.values():
            cells = [(test, null) for null in members if (test, null) in found]
            is_too_high = any(groups[cell].excesses() for cell in cells)
            entries.append(_entry([found[cell] for cell in cells], is_too_high))
        return [test, *entries, *_summary(groups[test, None])]

    summary = ["all", "all at 1%", "trials", "detects"]
    parts = [_markdown(["test", *columns, *summary], map(row, tests))]
    if nulls:
        by_null = ([null or "all", *_summary(groups[None, null])] for null in [*nulls, None])
        parts.append(_markdown(["null", *summary], by_null))
    minutes = sum(sum(outcomes.seconds) for outcomes in found.values()) / 60
    ending = f"{'**Failed**' if failures else 'Passed'} in {minutes:.0f} CPU minutes."
    cells = sorted((groups[cell] for cell in found if found[cell].pvalues), key=lambda g: len(g.pvalues))
    median = cells[len(cells) // 2]
    if np.isfinite(rate := median.detectable_rate()):
        ending += f" The median cell has {len(median.pvalues):,} trials, and detects {_percent(rate)}%."
    return "\n\n".join([*parts, ending])
