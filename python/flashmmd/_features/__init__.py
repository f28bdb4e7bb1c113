"""Passes the rows through the caller's `features` map, which never sees their labels."""

from .embedding import Embedding, embed

__all__ = ["Embedding", "embed"]
