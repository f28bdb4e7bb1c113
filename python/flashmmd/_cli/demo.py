"""`flashmmd demo`."""

import time

import numpy as np

from .._base.types import Array
from .._compare.run import compare


def _orders(rng: np.random.Generator, rows: int, has_changed: bool) -> dict[str, Array]:
    items = 1 + rng.poisson(2, rows)
    is_delayed = rng.random(rows) < (0.06 if has_changed else 0)
    is_unrated = rng.random(rows) < (0.28 if has_changed else 0.2)
    return {
        "items": items,
        "total": np.round(items * rng.lognormal(3, 0.5, rows), 2),
        "delivery days": np.round(rng.gamma(6, 0.5, rows) + 5 * is_delayed, 1),
        "rating": np.where(
            is_unrated, np.nan, rng.choice([1, 2, 3, 4, 5], rows, p=[0.05, 0.05, 0.1, 0.3, 0.5])
        ),
        "payment": rng.choice(["card", "invoice", "voucher"], rows, p=[0.7, 0.2, 0.1]),
        "returned": rng.random(rows) < 0.1,
    }


def run_demo() -> None:
    rng = np.random.default_rng(0)
    before, after = _orders(rng, 3000, False), _orders(rng, 2500, True)
    print(
        f"Two tables of simulated orders, with the columns {', '.join(before)}.\n"
        "In the second, 6% of the deliveries are five days late, and more ratings are missing.\n\n"
        '>>> flashmmd.compare(before, after, names=("before", "after"))'
    )
    start = time.perf_counter()
    result = compare(before, after, names=("before", "after"), rng=0)
    print(f"{result}\n\nThat took {time.perf_counter() - start:.1f} s. For your own files:")
    print("  flashmmd compare a.csv b.csv --report report.html")
