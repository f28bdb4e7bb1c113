import numpy as np
import pandas as pd
import pytest

import flashmmd as fm
from flashmmd._base.record import updated

MARKUP = [
    "<script>",
    "<script>alert(1)</script>",
    '"><img src=x onerror=alert(1)>',
    "</style></title></svg><h1>'",
    r"$\bad$ and $x^2$",
    "_hidden",
    "名前 🐧",
]
UNPRINTABLE = "nul\x00 esc\x1b flip\u202e half\ud800"


@pytest.fixture(scope="session")
def mixed():
    """Every kind of column. All differ but `noise`."""
    rng = np.random.default_rng(0)

    def table(shift, rows):
        return pd.DataFrame(
            {
                "noise": rng.normal(size=rows),
                "price": np.append(rng.normal(3 * shift, size=rows - 1), 1e9),
                "gappy": np.where(rng.random(rows) < 0.05 + 0.5 * shift, np.nan, rng.normal(size=rows)),
                "stars": rng.binomial(4, 0.3 + 0.3 * shift, rows),
                "paid": rng.random(rows) < 0.3 + 0.4 * shift,
                "day": np.datetime64("2020-01-01") + rng.integers(0, 400 + 400 * shift, rows),
                "town": [
                    f"town {k}" for k in np.where(rng.random(rows) < 0.5 * shift, 7, np.arange(rows) % 40)
                ],
            }
        )

    return fm.compare(table(0, 200), table(1, 160), names=("old", "new"), n_resamples=500, rng=0)


@pytest.fixture(scope="session")
def alike():
    x, y = np.random.default_rng(1).normal(size=(2, 80, 4))
    result = fm.compare(x, y, n_resamples=300, rng=0)
    assert not result.reject
    return result


@pytest.fixture(scope="session")
def images():
    """The first sample is brighter in rows 1 and 2 of columns 5 to 7."""
    x, y = np.random.default_rng(2).integers(0, 100, (2, 60, 6, 9), dtype=np.uint8)
    x[:, 1:3, 5:8] += 150
    return fm.compare(x, y, n_resamples=2000, rng=0)


@pytest.fixture(scope="session")
def markup():
    return MARKUP


@pytest.fixture(scope="session")
def awkward():
    """Markup and worse in the names of columns and samples, in cells and in warnings."""
    rng = np.random.default_rng(3)

    def table(shift):
        numbers = {name: rng.normal(2 * shift, size=70) for name in MARKUP[1:]}
        numbers["W" * 3000] = rng.normal(9 * shift, size=70)
        return pd.DataFrame({MARKUP[0]: rng.choice(MARKUP[3 * shift : 4 + 3 * shift], 70), **numbers})

    names = "_" + MARKUP[4], MARKUP[2] + "\ud800"
    result = fm.compare(table(0), table(1), names=names, n_resamples=500, rng=0)
    return updated(result, warnings=(*MARKUP, UNPRINTABLE, "W" * 3000), notes=(UNPRINTABLE, *MARKUP))
