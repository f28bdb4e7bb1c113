"""Simulated streams for the monitor's tests."""

import numpy as np


def orders(seed, rows=150):
    """Return one window of a stationary stream. `total` follows `items`."""
    rng = np.random.default_rng(seed)
    items = 1 + rng.poisson(3, rows)
    return {
        "items": items,
        "total": np.round(items * rng.lognormal(3, 0.2, rows), 2),
        "celsius": np.where(rng.random(rows) < 0.05, np.nan, np.round(rng.normal(15, 4, rows), 1)),
        "payment": rng.choice(["card", "invoice", "voucher"], rows, p=[0.6, 0.3, 0.1]),
        "returned": rng.random(rows) < 0.2,
    }


def faulty(seed, **changes):
    """Return `orders` with each named column passed through its function."""
    window = orders(seed)
    return window | {name: change(window[name]) for name, change in changes.items()}


def fahrenheit(seed):
    return faulty(seed, celsius=lambda celsius: 1.8 * celsius + 32)


def at_fault(result):
    return {column.name: column.aspect for column in result.columns if column.differs}
