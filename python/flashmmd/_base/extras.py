"""Optional packages: imported when first needed, and their objects known without that."""

import importlib
import sys
from typing import Any


def is_instance(value: Any, library: str, *classes: str) -> bool:
    """Without importing the library."""
    module = sys.modules.get(library)
    return module is not None and any(isinstance(value, getattr(module, name, ())) for name in classes)


def frame_columns(table: Any) -> list[Any] | None:
    """The names of a data frame's columns. Arrow's `columns` are the cells."""
    names = getattr(table, "column_names", getattr(table, "columns", None))
    return None if names is None else list(names)


def require(module: str, extra: str, purpose: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f'{purpose} needs {error.name or module}. In a clone of flashmmd, run: pip install ".[{extra}]"',
            name=error.name,
        ) from error
