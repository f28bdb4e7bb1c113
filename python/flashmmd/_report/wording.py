"""The sentences that explain findings to someone who is no statistician."""

import textwrap

from .findings import Findings, Outcome
from .text import count, percent, printable, probability, shorten

ASPECTS = {"location": "typical value", "frequencies": "mix of values"}  # The others are plain enough.
_MOST_COLUMNS = 12  # More would push the verdict off a terminal's screen.
_MOST_EXAMPLES = 5  # This many pairs, and typical rows, fit beside those columns.
_WIDTH = 110  # The verdict above is wrapped to this width too.


def verdict(outcome: Outcome) -> str:
    return f"The {outcome.compared} differ" if outcome.reject else outcome.verdict.capitalize()


def headline(findings: Findings) -> str:
    pvalue = probability(findings.pvalue, findings.alpha)
    return f"{' v '.join(findings.names)}: {verdict(findings).lower()} (p = {pvalue})"


def _column_verdict(findings: Findings) -> str:
    differing, total, noun = findings.differing, len(findings.columns), findings.noun
    if not differing:
        return (
            f"No single {noun} differs clearly on its own. The difference may lie in how {noun}s go "
            "together, or be spread thinly over many."
        ) * (findings.reject and total > 1)
    tally = f"{len(differing):,} of {count(total, noun)}"
    names = ", ".join(f"“{findings.label(at)}”" for at in differing[:3])
    if not findings.reject:
        return (
            f"Tested one at a time, {tally} stood out ({names}{', …' if len(differing) > 3 else ''}). The "
            "overall test does not confirm that, so take it as a lead to check on new data."
        )
    tally += " differs on its own" if len(differing) == 1 else " differ on their own"
    if findings.images is not None:
        return f"{tally}."
    return f"{tally}{', most of all' if len(differing) > 3 else ':'} {names}."


def summary(findings: Findings) -> list[str]:
    """Return what the verdict means, what differs, and what to do next."""
    pairs = [map(shorten, pair.names) for pair in findings.differing_pairs[:1]]
    relations = [f"“{first}” and “{second}” go together differently." for first, second in pairs]
    return [*filter(None, (findings.meaning, _column_verdict(findings), *relations, _advice(findings)))]


def _advice(findings: Findings) -> str:
    if not findings.reject:
        return ""
    if findings.images is None and (findings.differing or findings.differing_pairs):
        step = "check whether those columns were collected or recorded differently"
    else:
        step = "look at what sets each sample's most typical rows apart"
    return f"Next, {step}, and judge whether a difference of this size matters to you."


def separation_text(findings: Findings) -> str:
    """Return the size of the difference in words, or nothing if the rows were too few to measure it."""
    if (separation := findings.separation) is None or (separation.low, separation.high) == (0, 1):
        return ""
    text = (
        "Separation: shown one new row from each sample, a simple model tells which is which "
        f"{percent(separation.auc)} of the time (95% interval {percent(separation.low)} to "
        f"{percent(separation.high)}). Guessing would get 50%."
    )
    if findings.reject and separation.low <= 0.5:
        return f"{text} The test shows a difference, but this is too rough a measure to size it."
    if not findings.reject and separation.low > 0.5:
        return f"{text} The test does not confirm that this is more than chance."
    return text


def _column_lines(findings: Findings) -> list[str]:
    if not (differing := findings.differing):
        return textwrap.wrap(_column_verdict(findings), _WIDTH)
    names = {at: shorten(findings.label(at), 30).replace("…", "...") for at in differing[:_MOST_COLUMNS]}
    lines = [
        f"{findings.noun.capitalize()}s that differ ({len(differing):,} of {len(findings.columns):,}), by "
        "their gap, from 0% for alike to 100% for no overlap:"
    ]
    for at, name in names.items():
        column = findings.columns[at]
        change = f"{ASPECTS.get(column.aspect, column.aspect)}: {printable(column.description)}"
        lines.append(f"  {name:{max(map(len, names.values()))}}  {percent(column.distance):>5}  {change}")
    return lines + [f"  and {len(differing) - len(names):,} more"] * (len(differing) > len(names))


def printed_paragraphs(findings: Findings) -> list[str]:
    """Return what a terminal shows below the verdict."""
    separation = textwrap.fill(separation_text(findings), _WIDTH)
    if not findings.reject:
        return [separation] if separation else []
    changes = _column_lines(findings)
    if pairs := findings.differing_pairs[:_MOST_EXAMPLES]:
        changes.append("Columns that go together differently:")
        changes += [f"  {printable(pair.description)}" for pair in pairs]
    rows = (
        f"Rows most typical of {printable(name)}, counted from 0: {', '.join(map(str, at[:_MOST_EXAMPLES]))}."
        for name, at in zip(findings.table.names, findings.typical_rows, strict=True)
        if len(at)
    )
    advice = f"{_advice(findings)} For charts, call to_html('report.html') on the result (--report)."
    return [*filter(None, ("\n".join(changes), separation, "\n".join(rows), textwrap.fill(advice, _WIDTH)))]
