"""The sentences and the printed table that explain what differs among many groups."""

import textwrap

from ..text import count, probability, shorten
from .findings import GroupFinding, GroupFindings

_MOST_PRINTED = 12  # More groups would push the verdict off a terminal's screen.
_MOST_NAMED = 4  # A sentence names this many.
_WIDTH = 110  # The verdict above is wrapped to this width too.
_PROMISES = {
    "bh": "On average, at most {} of the groups so named are false alarms (Benjamini-Hochberg).",
    "by": "On average, at most {} of the groups so named are false alarms (Benjamini-Yekutieli).",
    "holm": "The chance that any of them is a false alarm is at most {} (Holm).",
}
HEADINGS = ("group", "rows", "distance", "p-value", "adjusted")


def named(names: list[str]) -> str:
    rest = len(names) - _MOST_NAMED
    return ", ".join(f"'{shorten(name, 30)}'" for name in names[:_MOST_NAMED]) + f" and {rest:,} more" * (
        rest > 0
    )


def reference_text(findings: GroupFindings) -> str:
    return (
        "the more typical groups" if findings.control is None else f"the control, {named([findings.control])}"
    )


def subject(findings: GroupFindings) -> str:
    sizes = findings.sample_sizes
    rows = " to ".join(dict.fromkeys(f"{size:,}" for size in (min(sizes), max(sizes))))
    return f"{count(len(sizes), 'group')} of {rows} rows"


def summary(findings: GroupFindings) -> list[str]:
    """Return what the verdict means, and how many groups differ."""
    differing, tested = len(findings.differing), len(findings.tested)
    if not findings.reject:
        return [findings.meaning]
    if not differing:
        return [
            findings.meaning,
            "No single group stands out. The difference may be spread thinly over many.",
        ]
    noun = "tested group" if findings.untested else "group"
    tally = f"{differing:,} of {count(tested, noun)} differ{'s' * (differing == 1)}"
    promise = _PROMISES[findings.correction].format(f"{100 * findings.alpha:g}%")
    if findings.control is not None:
        finding = f"{tally} from {reference_text(findings)}."
    elif {group.name for group in findings.differing}.issuperset(findings.reference):
        finding = f"{tally}. Even the most typical ones, {named(list(findings.reference))}, are not alike."
    else:
        finding = f"{tally} from {reference_text(findings)}, {named(list(findings.reference))}."
    return [findings.meaning, f"{finding} {promise}"]


def cells(group: GroupFinding, alpha: float) -> list[str]:
    """Return a tested group's numbers, under `HEADINGS` after the first."""
    assert group.adjusted_pvalue is not None
    pvalues = f"{group.pvalue:.2g}", probability(group.adjusted_pvalue, alpha)
    return [f"{group.rows:,}", f"{group.mmd2:.3g}", *pvalues]


def printed(findings: GroupFindings) -> list[str]:
    """Return the lines that a terminal shows below the verdict."""
    lines = [textwrap.fill(text, _WIDTH) for text in summary(findings)]
    if shown := findings.differing[:_MOST_PRINTED]:
        rows = [HEADINGS, *([shorten(group.name, 50), *cells(group, findings.alpha)] for group in shown)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines.append("")
        for name, *rest in rows:
            lines.append("  ".join(["", name.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]))
        lines += [f"  and {len(findings.differing) - len(shown):,} more"] * (
            len(findings.differing) > len(shown)
        )
    reasons: dict[str, list[str]] = {}
    for group in findings.untested:
        reasons.setdefault(group.untested, []).append(group.name)
    closing = [f"Not tested, for {reason}: {named(names)}." for reason, names in reasons.items()]
    closing.append(f"Compared {subject(findings)} on {findings.device}, with seed {findings.seed}.")
    if findings.reject:
        closing.append(
            "To see how two groups differ, use flashmmd.compare (--values A B). For a heat map and the whole "
            "list, call to_html('report.html') on the result (--report)."
        )
    return [line.replace("…", "...") for line in (*lines, "", *(textwrap.fill(t, _WIDTH) for t in closing))]
