"""Makes text and numbers fit to show."""

import bisect
import itertools
import re
import unicodedata

# These are control characters, lone surrogates, non-characters, and marks that reverse the text after them.
_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufdd0-\ufdef\ufffe\uffff]"
)
SENTENCE_WIDTH = 300  # Only the user's long names make a description longer.


def spelled_out(character: str) -> str:
    return character.encode("unicode_escape").decode()


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: spelled_out(match[0]), text)


def _character_width(character: str) -> float:
    if unicodedata.east_asian_width(character) in "WF":
        return 2
    return 1.7 if character in "MWmw@%…" else 1.25 if character.isupper() else 1


def width(text: str) -> float:
    """Return the rough width of the text, where a digit's is 1."""
    return sum(map(_character_width, text))


def shorten(text: str, limit: int = 60) -> str:
    """Return printable text at most `limit` wide. The middle goes, as long names often differ at the end."""
    text = printable(text if len(text) <= 2 * limit else text[:limit] + text[-limit:])
    if width(text) <= limit:
        return text
    end = "…" + _within(text[::-1], limit / 3)[::-1]
    return _within(text, limit - width(end)) + end


def _within(text: str, room: float) -> str:
    return text[: bisect.bisect(list(itertools.accumulate(map(_character_width, text))), room)]


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percent(share: float) -> str:
    if 0 < share < 0.0005:
        return "<0.1%"
    return f"{share:.1%}" if 0 < share < 0.0995 or 0.995 <= share < 1 else f"{share:.0%}"


def probability(pvalue: float, alpha: float) -> str:
    """Return the p-value to two digits, or more where rounding would move it across `alpha`."""
    texts = (f"{pvalue:.{digits}g}" for digits in range(2, 18))
    return next(text for text in texts if (float(text) <= alpha) == (pvalue <= alpha))
