"""Optional packages, imported when first needed."""

import importlib
from typing import Any


def require(module: str, extra: str, purpose: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f'{purpose} needs {error.name or module}. In a clone of flashmmd, run: pip install ".[{extra}]"',
            name=error.name,
        ) from error
