"""Imports optional packages when they are first needed, and recognises their objects without that."""

import importlib
import sys
from typing import Any


def is_instance(value: Any, library: str, *classes: str) -> bool:
    """Return whether the value is of one of these classes, without importing the library."""
    module = sys.modules.get(library)
    return module is not None and any(isinstance(value, getattr(module, name, ())) for name in classes)


def frame_columns(table: Any) -> list[Any] | None:
    """Return the names of a data frame's or an AnnData's columns, or None. Arrow's `columns` holds cells."""
    names = getattr(table, "column_names", getattr(table, "columns", None))
    names = table.var_names if is_instance(table, "anndata", "AnnData", "Raw") else names
    return None if names is None else list(names)


def require(module: str, extra: str, purpose: str) -> Any:
    """Return the imported module, or raise an error that names the extra to install."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f'{purpose} needs {error.name or module}. In a clone of flashmmd, run: pip install ".[{extra}]"',
            name=error.name,
        ) from error
