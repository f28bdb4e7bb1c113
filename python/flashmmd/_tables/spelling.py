"""Merges the levels of a category that two tables spell differently, such as '<=50K' and '<=50K.'."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

from .text.spellings import MISSING, MISSING_VALUE

# These marks carry no meaning. Others do: "<5" is not ">5", "A+" is not "A-", and "1.5" is not "15".
_DECORATION = re.compile(r"""[\s_'"\u2018\u2019\u201c\u201d]|[.,;:!](?!\d)|(?<=[^\W\d])[-/](?=\w)""")
_SPARE_ZEROS = re.compile(r"^([+-]?\d+)\.0*$")  # That of 3.10 stays, as it may be a version.
_LEADING_ZEROS = re.compile(r"^0+(?=\d+$)")
_SHORT_CODE = 2  # A code of this many characters has no room for a misspelling.
_NAMES = ("Na", "Nan", "Nat")  # These only look like missing cells.


def plain_form(level: str) -> str:
    """Return the level without case and decoration, or "" if it is a way of writing a missing cell."""
    text = unicodedata.normalize("NFKC", level).strip()
    if text.lower() in MISSING and text not in _NAMES:
        return ""
    return _DECORATION.sub("", _SPARE_ZEROS.sub(r"\1", text).casefold()) or text


def respellings(counts: Sequence[dict[str | None, int]]) -> dict[str, str | None]:
    """Return what to write for each of the rarer spellings. None is a missing cell.

    `counts` has each table's cells of each level. Short codes that both tables use may mean different things,
    as do the genotypes 'Aa' and 'aa', or the region 'NA' and a missing cell, so they stay apart.
    """
    x, y = counts
    families: dict[str, list[str | None]] = defaultdict(list)
    forms = {level: "" if level is None else plain_form(level) for level in x | y}
    # A program that takes codes for numbers drops their leading zeros, and pandas takes "None" for missing.
    keep_zeros = all(any(_LEADING_ZEROS.match(forms[level]) for level in table) for table in counts)
    for level, form in forms.items():
        lacking = y if level in x else x
        is_lost = (
            level not in lacking and None in lacking and str(level).strip().lower() in MISSING_VALUE - MISSING
        )
        families["" if is_lost else form if keep_zeros else _LEADING_ZEROS.sub("", form)].append(level)
    changes: dict[str, str | None] = {k: None for k in families[""] if k is not None and not k.strip()}
    for family in families.values():
        if len(family) < 2:
            continue
        usual = max(family, key=lambda k: (k in x and k in y, x.get(k, 0) + y.get(k, 0), k or ""))
        codes = [level for level in family if level in x and level in y and len(level or "") <= _SHORT_CODE]
        odd = [level for level in family if level != usual and level not in codes]
        if usual in changes or None in odd or (odd and None in family):
            usual, odd = None, [*odd, usual]
        changes |= {level: usual for level in odd if level is not None}
    return changes
