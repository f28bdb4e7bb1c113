"""Colours that stay apart under the common kinds of colour blindness (Okabe and Ito's, and Paul Tol's)."""

import numpy as np

from .._base.types import Array, Floats

SAMPLES = ("#0072b2", "#e69f00")
VIEWS = ("#332288", "#44aa99", "#aa4499", "#117733", "#999933", "#882255", "#777777", "#cc6677", "#222222")
NEUTRAL = "#aab2bc"
ACCENT = "#882255"


def leaning(values: Floats, middle: int) -> Array:
    """Return RGB bytes: the first sample's colour at 1, the grey `middle` at 0, and the second's at -1."""
    first, second = (np.array(list(bytes.fromhex(colour[1:]))) for colour in SAMPLES)
    values = np.clip(values, -1, 1)[..., None]
    mixed = middle + np.abs(values) * (np.where(values > 0, first, second) - middle)
    return np.asarray(mixed.round(), np.uint8)
