"""How values are written in text files. The patterns suit both `re` and Arrow's RE2."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

# In lower case. The second set is missing only among numbers, dates or booleans: "None" can be a category.
MISSING = frozenset({"", "na", "n/a", "#n/a", "#na", "<na>", "nan", "-nan", "nat", "null", "\\n", "?"})
MISSING_VALUE = MISSING | {"none", "nil", "missing", "n.a.", ".", "-", "--", "\N{EN DASH}", "\N{EM DASH}"}

# Spreadsheets write these in their own language.
TRUE_WORDS = frozenset({"true", "yes", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar", "prawda"})
FALSE_WORDS = frozenset({"false", "no", "falsch", "faux", "falso", "onwaar", "fałsz"})

FEW_LEVELS = 10  # numerals with no more values than this may be categories, as in 1, 2, 3 and "4+"
SAMPLED_CELLS = 200  # These are enough to tell a column of words from one of numbers.
_FEW_UNITS = 5  # With more words after the numbers, they are no units, but perhaps streets.

GROUP_MARKS = " '"  # thousands separators that are never decimal marks


def _number(decimal: str, thousands: str) -> str:
    in_threes = rf"[1-9]\d{{0,2}}(?:[{thousands}{GROUP_MARKS}]\d{{3}})+"
    in_lakhs = rf"[1-9]\d?(?:[{thousands}]\d\d)+[{thousands}]\d{{3}}"
    return rf"[+-]?(?:(?:\d+|{in_threes}|{in_lakhs})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[+-]?\d+)?"


NUMBER_WITH = {".": _number(".", ","), ",": _number(",", ".")}
CURRENCIES = "$€£¥₹"
_SIGN = f"[{CURRENCIES}%]"
INFINITY = "[+-]?inf(?:inity)?"
_BARE = f"(?:{NUMBER_WITH['.']}|{NUMBER_WITH[',']})"
# Accountants' negatives, (5) and 5-, are refused later on: a column of them must not pass for text.
NUMBER = rf"[+(-]?(?:{_SIGN} ?)?{_BARE}(?: ?{_SIGN})?[)-]?|{INFINITY}"
# This is a number before a unit, as in "70.12 kg", or a price after a currency's code, as in "chf 12.50".
MEASUREMENT = rf"{_BARE} ?[^\d\s.,:;'+()<>=_#*-]{{1,10}}\.?|(?:[a-z]{{3}} |[a-z]+\$ ?)-?[\d.,' ]+[.,]\d\d"
NUMERAL = rf"\d\.?e[+-]?\d|{INFINITY}|[\d.,' +()-]"  # Without these, only a number's unit is left.

_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
_CLOCK = r"(?:t|,? +)\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?"
_MINUTES = r":[0-5]\d(?::[0-5]\d(?:\.\d+)?)?"
TIME_OF_DAY = rf"(?:[01]?\d|2[0-3]){_MINUTES}|(?:0?[1-9]|1[0-2]){_MINUTES} ?[ap]m"
# These are how pandas, Python, a stopwatch and ISO 8601 write one.
DURATION = rf"-?\d+ days?(?:,? \+?\d+{_MINUTES})?|-?\d+{_MINUTES}(?:\.\d+)?|-?p(?:\d+d)?t(?:[\d.]+[hms])+"
_ZONE = r" ?(?:z|utc|gmt|[+-]\d\d(?::?\d\d)?)"
# Day and month in either order. Dots need two digits or a full year, as 1.2.10 is a version.
_YEAR_LAST = r"\d\d?[/-]\d\d?[/-](?:\d\d)?\d\d|\d\d?\. ?\d\d?\. ?\d{4}|\d\d\.\d\d\.\d\d"
DATE = (
    rf"{_WEEKDAY}(?:\d{{4}}[/.-](?:\d\d?|{_MONTH})[/.-]\d\d?|{_YEAR_LAST}"
    rf"|{_DAY}[ /-]?{_MONTH},?[ /-]?(?:\d\d)?\d\d|{_MONTH}[ /-]{_DAY},?[ /-]\d{{4}})(?:{_CLOCK}(?:{_ZONE})?)?"
)

_VALUE = re.compile(f"{NUMBER}|{DATE}|{TIME_OF_DAY}|true|false", re.IGNORECASE)


@lru_cache(maxsize=1 << 14)
def is_value(cell: str) -> bool:
    """Whether it is a number, a date or a boolean, and so unlikely to be a column's name."""
    plain = unicodedata.normalize("NFKC", cell).translate({0x2212: "-", 0x2019: "'"})
    return bool(_VALUE.fullmatch(" ".join(plain.split())))


def is_word(cell: str) -> bool:
    return cell.strip().lower() not in MISSING_VALUE and not is_value(cell)


def singular(unit: str) -> str:
    return unit.removesuffix("s") if len(unit) > 2 else unit


def are_measurements(texts: Sequence[str]) -> bool:
    """Return whether most are numbers with units, and not codes such as the seat 12a or the rank 3rd."""
    found = {text for text in texts if re.fullmatch(MEASUREMENT, text, re.ASCII)}
    if len(found) <= FEW_LEVELS or 2 * sum(text in found for text in texts) <= len(texts):
        return False
    units = {singular(re.sub(NUMERAL, "", text)) for text in found}
    are_codes = all(re.fullmatch(r"\d+(?: ?[a-z]|st|nd|rd|th)", text) for text in found)
    return len(units) <= (1 if are_codes else _FEW_UNITS)
