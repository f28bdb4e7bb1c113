"""How values are written in text files. The patterns suit both `re` and Arrow's RE2."""

import re
import unicodedata
from functools import lru_cache

# In lower case. The second set is missing only among numbers, dates or booleans: "None" can be a category.
MISSING = frozenset({"", "na", "n/a", "#n/a", "#na", "<na>", "nan", "-nan", "nat", "null", "\\n", "?"})
MISSING_VALUE = MISSING | {"none", "nil", "missing", "n.a.", ".", "-", "--", "\N{EN DASH}", "\N{EM DASH}"}

TRUE_WORDS = frozenset({"true", "yes", "wahr", "vrai", "verdadero"})
FALSE_WORDS = frozenset({"false", "no", "falsch", "faux", "falso"})

FEW_LEVELS = 10  # numerals with no more values than this may be categories, as in 1, 2, 3 and "4+"

GROUP_MARKS = " '"  # thousands separators that are never decimal marks


def _number(decimal: str, thousands: str) -> str:
    in_threes = rf"[1-9]\d{{0,2}}(?:[{thousands}{GROUP_MARKS}]\d{{3}})+"
    in_lakhs = rf"[1-9]\d?(?:[{thousands}]\d\d)+[{thousands}]\d{{3}}"
    return rf"[+-]?(?:(?:\d+|{in_threes}|{in_lakhs})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[+-]?\d+)?"


NUMBER_WITH = {".": _number(".", ","), ",": _number(",", ".")}
UNIT = "[$€£¥₹%]"
INFINITY = "[+-]?inf(?:inity)?"
_AMOUNT = rf"(?:{UNIT} ?)?(?:{NUMBER_WITH['.']}|{NUMBER_WITH[',']})(?: ?{UNIT})?"
# Accountants' negatives, (5) and 5-, are refused later on: a column of them must not pass for text.
NUMBER = rf"[+(-]?{_AMOUNT}[)-]?|{INFINITY}"

_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
CLOCK = r"(?:t|,? +)\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?"
_MINUTES = r":[0-5]\d(?::[0-5]\d(?:\.\d+)?)?"
TIME_OF_DAY = rf"(?:[01]?\d|2[0-3]){_MINUTES}|(?:0?[1-9]|1[0-2]){_MINUTES} ?[ap]m"
ZONE = r" ?(?:z|utc|gmt|[+-]\d\d(?::?\d\d)?)"
# Day and month in either order. Dots need two digits or a full year, as 1.2.10 is a version.
YEAR_LAST = r"\d\d?[/-]\d\d?[/-](?:\d\d)?\d\d|\d\d?\. ?\d\d?\. ?\d{4}|\d\d\.\d\d\.\d\d"
DATE = (
    rf"{_WEEKDAY}(?:\d{{4}}[/.-](?:\d\d?|{_MONTH})[/.-]\d\d?|{YEAR_LAST}"
    rf"|{_DAY}[ /-]?{_MONTH},?[ /-]?(?:\d\d)?\d\d|{_MONTH}[ /-]{_DAY},?[ /-]\d{{4}})(?:{CLOCK}(?:{ZONE})?)?"
)

_VALUE = re.compile(f"{NUMBER}|{DATE}|{TIME_OF_DAY}|true|false", re.IGNORECASE)


@lru_cache(maxsize=1 << 14)
def is_value(cell: str) -> bool:
    """Whether it is a number, a date or a boolean, and so unlikely to be a column's name."""
    plain = unicodedata.normalize("NFKC", cell).translate({0x2212: "-", 0x2019: "'"})
    return bool(_VALUE.fullmatch(" ".join(plain.split())))


def is_word(cell: str) -> bool:
    return cell.strip().lower() not in MISSING_VALUE and not is_value(cell)
