"""`features=`: the caller's representation of the rows, computed without sight of their labels."""

from .embedding import Embedding, embed

__all__ = ["Embedding", "embed"]
