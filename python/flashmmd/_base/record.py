"""The base of everything that the public functions return, and helpers that print it."""

import dataclasses
import inspect
from typing import Any, TypeVar

import numpy as np

SCHEMA_VERSION = 1  # Readers of `to_dict` can tell its layout by this.

_Record = TypeVar("_Record", bound="Record")


class Record:
    """Holds read-only attributes, which a subclass declares by annotating them.

    An attribute that does not apply to a result is left out. The state is one flat dictionary, which keeps
    old pickles readable: an attribute that they lack falls back on the class's default.
    """

    def __init__(self, **attributes: Any) -> None:
        self.__setstate__(attributes)

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        for value in attributes.values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
        vars(self).update(attributes)

    def __setattr__(self, name: str, value: object) -> None:
        raise dataclasses.FrozenInstanceError(f"cannot assign to {name!r}: a result is read-only")

    def __delattr__(self, name: str) -> None:
        raise dataclasses.FrozenInstanceError(f"cannot delete {name!r}: a result is read-only")

    def to_dict(self) -> dict[str, Any]:
        """Return every attribute, and `schema_version`, as plain JSON values."""
        names = (name for base in reversed(type(self).__mro__) for name in inspect.get_annotations(base))
        public = (name for name in names if not name.startswith("_") and hasattr(self, name))
        return {"schema_version": SCHEMA_VERSION} | {name: _plain(getattr(self, name)) for name in public}

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """Make IPython show `str`, which explains, in place of `repr`."""
        printer.text(str(self))


def updated(record: _Record, **changes: Any) -> _Record:
    """Return a copy with these attributes added or replaced."""
    return type(record)(**vars(record) | changes)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Record):
        return value.to_dict()
    if hasattr(value, "_describe"):  # This is a kernel.
        return value._describe()
    if dataclasses.is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    return [_plain(item) for item in value] if isinstance(value, tuple) else value


def versus(counts: tuple[int, ...]) -> str:
    return " v ".join(f"{count:,}" for count in counts)


def with_details(lines: list[str], details: dict[str, str]) -> str:
    """Return the lines, followed by an indented table of the details."""
    width = max(map(len, details))
    return "\n".join(lines + [f"  {name:{width}}  {text}" for name, text in details.items()])


def printable(text: str) -> str:
    """Escape control characters, so that the user's names and cells cannot steer a terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
