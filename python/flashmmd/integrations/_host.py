"""Explains how to install a host library that is missing."""

import contextlib
from collections.abc import Iterator


@contextlib.contextmanager
def importing(module: str, requirement: str) -> Iterator[None]:
    """Wrap the imports from `module`. One that is too old lacks a submodule, and gets the same remedy."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != module:
            raise
        raise ModuleNotFoundError(
            f'flashmmd.integrations.{module} needs {error.name}. Run: pip install "{requirement}"',
            name=error.name,
        ) from error
