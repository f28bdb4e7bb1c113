"""Checks scalar options. Each function returns the value in its plain Python type, or raises an error."""

import math
import numbers
from collections.abc import Collection

import numpy as np


def real_number(value: object, name: str) -> float:
    if getattr(value, "ndim", None) == 0 and hasattr(value, "item"):
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    try:
        number = float(value)
    except OverflowError:
        raise ValueError(f"{name} must be finite, but is beyond the range of a float.") from None
    if not math.isfinite(number):
        raise ValueError(f"{name} must be finite, not {value}.")
    return number


def positive_number(value: object, name: str) -> float:
    number = real_number(value, name)
    if number <= 0:
        raise ValueError(f"{name} must be positive, not {value}.")
    return number


def whole_number(value: object, name: str, least: int, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be an integer, not {value!r}.")
    if not least <= int(value) <= most:
        shown = f"{int(value):,}" if abs(int(value)) < 10**30 else "a number of over 30 digits"
        raise ValueError(f"{name} must be from {least:,} to {most:,}, not {shown}.")
    return int(value)


def flag(value: object, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def one_of(value: object, name: str, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return value


def significance_level(value: object) -> float:
    alpha = real_number(value, "alpha")
    if not 0 < alpha < 1:
        raise ValueError(f"alpha must lie strictly between 0 and 1 (0.05 means 5%), not {value}.")
    return alpha
