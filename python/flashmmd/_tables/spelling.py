"""One category that two tables spell differently, such as '<=50K' and '<=50K.'."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

from .text.spellings import MISSING

# Only marks that carry no meaning: "<5" is not ">5", nor "A+" "A-", "1.5" "15" or "1-2" "12".
_DECORATION = re.compile(r"""[\s_'"\u2018\u2019\u201c\u201d]|[.,;:!](?!\d)|(?<=[^\W\d])[-/](?=\w)""")
_SPARE_ZEROS = re.compile(r"^([+-]?\d+)\.0*$")  # not those of 3.10, which may be a version
_SHORT_CODE = 2  # characters
_NAMES = ("Na", "Nan", "Nat")  # which only look like missing cells


def plain_form(level: str) -> str:
    """Empty for a way of writing a missing cell."""
    text = unicodedata.normalize("NFKC", level).strip()
    if text.lower() in MISSING and text not in _NAMES:
        return ""
    return _DECORATION.sub("", _SPARE_ZEROS.sub(r"\1", text).casefold()) or text


def respellings(counts: Sequence[dict[str | None, int]]) -> dict[str, str | None]:
    """What to write for each of the rarer spellings. None is a missing cell.

    `counts` has each table's cells of each level. Short codes that both tables use may mean different things,
    as do the genotypes 'Aa' and 'aa', or the region 'NA' and a missing cell, so they stay apart.
    """
    x, y = counts
    families: dict[str, list[str | None]] = defaultdict(list)
    for level in x | y:
        families["" if level is None else plain_form(level)].append(level)
    found: dict[str, str | None] = {
        level: None for level in families[""] if level is not None and not level.strip()
    }
    for family in families.values():
        if len(family) < 2:
            continue
        usual = max(family, key=lambda own: (own in x and own in y, x.get(own, 0) + y.get(own, 0), own or ""))
        odd = [
            level
            for level in family
            if level != usual and not (level in x and level in y and len(level or "") <= _SHORT_CODE)
        ]
        if usual in found or None in odd or (odd and None in family):
            usual, odd = None, [*odd, usual]
        found |= {level: usual for level in odd if level is not None}
    return found
