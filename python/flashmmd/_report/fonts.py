"""Text that matplotlib can draw."""

import functools
from typing import Any

from matplotlib import font_manager, rcParams

from .text import printable, spelled_out


@functools.cache
def _characters(family: str) -> frozenset[int]:
    try:
        path = font_manager.findfont(font_manager.FontProperties(family=[family]), fallback_to_default=False)
        return frozenset(font_manager.get_font(path).get_charmap())
    except (ValueError, RuntimeError, OSError):  # not installed, or not a font that matplotlib reads
        return frozenset()


def _installed() -> list[str]:
    fonts = font_manager.fontManager.ttflist
    # Last Resort has a box for every character, and colour fonts have no outlines.
    names = {font.name for font in fonts if font.weight in (400, "normal") and font.style == "normal"}
    usable = (name for name in names if not any(word in name for word in ("Last", "Color")))
    return sorted(usable, key=lambda name: ("Sans" not in name, name))


def literal(text: str) -> tuple[str, dict[str, Any]]:
    """The text and its properties: no mathtext, and fonts for its characters, or else their codes."""
    families = list(rcParams["font.family"])
    drawable = []
    for character in printable(text):
        code = ord(character)
        if code > 127 and not any(code in _characters(family) for family in families):
            if family := next((name for name in _installed() if code in _characters(name)), None):
                families.append(family)
            else:
                character = spelled_out(character)
        drawable.append(character)
    return "".join(drawable), {"parse_math": False, "usetex": False, "fontfamily": families}
