"""Builds HTML in which every plain string is escaped."""

import html
from collections.abc import Iterable, Sequence
from typing import TypeAlias

from .text import printable


class Html(str):
    """Markup, which `join` and `tag` pass through unescaped."""


Content: TypeAlias = str | Iterable["Content"]
_VOID = {"img", "meta"}  # These elements have no closing tag.


def join(*parts: Content) -> Html:
    return Html("".join(_escaped(part) if isinstance(part, str) else join(*part) for part in parts))


def _escaped(text: str) -> str:
    return text if isinstance(text, Html) else html.escape(printable(text))


def tag(element: str, /, *children: Content, **attributes: str | float) -> Html:
    """Return an element. `class_` becomes `class` and `aria_label` `aria-label`. Empty ones are left out."""
    opening = element + "".join(
        f' {name.rstrip("_").replace("_", "-")}="{_attribute(value)}"'
        for name, value in attributes.items()
        if value != ""
    )
    return Html(f"<{opening}>" if element in _VOID else f"<{opening}>{join(*children)}</{element}>")


def _attribute(value: str | float) -> str:
    return html.escape(printable(value)) if isinstance(value, str) else f"{round(value, 2):g}"


def table(headings: Sequence[str], rows: Iterable[Sequence[Content]], class_: str = "stacking") -> Html:
    """Return a table. A row's first cell heads it, and the others carry their heading for narrow screens."""
    body = []
    for first, *rest in rows:
        cells = (tag("td", cell, data_label=label) for label, cell in zip(headings[1:], rest, strict=True))
        body.append(tag("tr", tag("th", first, scope="row"), cells))
    head = tag("tr", (tag("th", heading, scope="col") for heading in headings))
    return tag("table", tag("thead", head), tag("tbody", body), class_=class_)
