"""What the plots, the page and the notebook view all say."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .pixels import pixel_columns
from .text import count, probability, shorten

if TYPE_CHECKING:
    from .._compare.result import CompareResult


def sample_names(result: CompareResult, limit: int = 28) -> tuple[str, str]:
    first, second = (shorten(name, limit) for name in result.names)
    if first == second or not (first.strip() and second.strip()):
        return f"{first} (first)", f"{second} (second)"
    return first, second


def ranked_columns(result: CompareResult) -> list[int]:
    """Those that differ come first. Their p-values often tie at the floor, so the size of the gap decides."""

    def rank(at: int) -> tuple[bool, float, float]:
        column = result.columns[at]
        return not column.differs, 0 if column.differs else column.pvalue, -column.distance

    return sorted(range(len(result.columns)), key=rank)


def differing_columns(result: CompareResult) -> list[int]:
    return [at for at in ranked_columns(result) if result.columns[at].differs]


def verdict(result: CompareResult) -> str:
    return "The samples differ" if result.reject else result.verdict.capitalize()


def headline(result: CompareResult) -> str:
    first, second = sample_names(result)
    return f"{first} v {second}: {verdict(result).lower()} (p = {probability(result.pvalue, result.alpha)})"


def _meaning(result: CompareResult) -> str:
    chance = (
        f"If both came from the same source, a difference this large would show up in {result._chance()}."
    )
    if result.verdict != "no difference found":
        return chance if result.reject else result._obstacle
    return f"{chance} That does not prove them alike: more rows may reveal a small difference."


def column_noun(result: CompareResult) -> str:
    if result._images is None:
        return "column"
    return "pixel" if result._images.ndim == 3 else "pixel channel"


def column_label(result: CompareResult, at: int) -> str:
    if result._images is None:
        return shorten(result.columns[at].name)
    place = np.argwhere(pixel_columns(result) == at)[0]
    channel = f", {('red', 'green', 'blue', 'alpha')[place[2]]}" if len(place) == 3 else ""
    return f"row {place[0]}, column {place[1]}{channel}"


def _column_verdict(result: CompareResult) -> str:
    differing, total, noun = differing_columns(result), len(result.columns), column_noun(result)
    if not differing:
        if not result.reject or total == 1:
            return ""
        return (
            f"No single {noun} differs clearly on its own. The difference may lie in how {noun}s go "
            "together, or be spread thinly over many."
        )
    tally = f"{len(differing):,} of {count(total, noun)}"
    names = ", ".join(f"“{column_label(result, at)}”" for at in differing[:3])
    if not result.reject:
        return (
            f"Tested one at a time, {tally} stood out ({names}{', …' if len(differing) > 3 else ''}). The "
            "overall test does not confirm that, so take it as a lead to check on new data."
        )
    tally += " differs on its own" if len(differing) == 1 else " differ on their own"
    if result._images is not None:
        return f"{tally}."
    return f"{tally}{', most of all' if len(differing) > 3 else ':'} {names}."


def _pair_verdict(result: CompareResult) -> str:
    if not (result.pairs and result.pairs[0].differs):
        return ""
    first, second = map(shorten, result.pairs[0].names)
    return f"“{first}” and “{second}” go together differently."


def summary(result: CompareResult) -> list[str]:
    return [text for text in (_meaning(result), _column_verdict(result), _pair_verdict(result)) if text]


def _agrees(result: CompareResult, is_above_chance: bool) -> bool:
    return result.verdict != "cannot tell" and is_above_chance == result.reject


def separation_text(result: CompareResult) -> str:
    if (found := result.separation) is None or (found.low, found.high) == (0, 1):
        return ""
    text = (
        f"Separation: {found.auc:.2f} (95% interval {found.low:.2f} to {found.high:.2f}), where 0.5 means "
        "that new rows of the two cannot be told apart, and 1 that they always can."
    )
    if result.reject and found.low <= 0.5:
        return f"{text} The test shows a difference, but this is too rough a measure to size it."
    if not result.reject and found.low > 0.5:
        return f"{text} The test does not confirm that this is more than chance."
    return text


def effect_text(result: CompareResult) -> str:
    """Empty where it would seem to contradict the verdict, as its one kernel misses many differences."""
    effect = result.effect_size
    if not _agrees(result, min(effect.low, effect.estimate) > 0):
        return ""
    interval = f"{effect.confidence:.0%} interval of {effect.low:.3g} to {effect.high:.3g}"
    return f"Effect size (MMD^2): {effect.estimate:.3g}, with an asymptotic {interval}."
