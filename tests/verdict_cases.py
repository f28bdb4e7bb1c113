"""Data as people have them, by their right verdict. Each case draws (x, y, options) from a generator."""

import functools

import numpy as np
from scipy.signal import lfilter


def series(rng, rows, columns, coefficient):
    """Stationary AR(1) columns of variance 1."""
    steps = rng.normal(size=(rows, columns))
    steps[1:] *= np.sqrt(1 - coefficient**2)
    return lfilter([1], [1, -coefficient], steps, axis=0)


def halves(rows, split=None, **options):
    return *np.split(rows, [len(rows) // 2 if split is None else split]), options


def normal(rng, rows=300, columns=5):
    return rng.normal(size=(2, rows, columns))


def adjacent(coefficient, rows=300, columns=5, shift=0.0):
    def draw(rng):
        x, y, _ = halves(series(rng, 2 * rows, columns, coefficient))
        return x, y + shift, {}

    return draw


def logged_twice(rng, rows=300, is_adjacent=False):
    counts = 1 + (rng.random((2, rows)) < 0.05)
    x, y = (np.repeat(own, times, axis=0) for own, times in zip(normal(rng, rows), counts, strict=True))
    return (x, y, {}) if is_adjacent else (rng.permutation(x), rng.permutation(y), {})


def resampled(rng):
    x, y = normal(rng, 500)
    return x[rng.integers(500, size=200)], y, {}


def shared(shift, **options):
    def draw(rng):
        both, (x, y) = rng.normal(size=(450, 5)), normal(rng, 50)
        return rng.permutation(np.r_[both, x]), rng.permutation(np.r_[both, y + shift]), options

    return draw


def clusters(size, count=None):
    def draw(rng):
        rows = size * (count or 600 // size)
        return halves(
            np.repeat(rng.normal(size=(rows // size, 3)), size, axis=0) + rng.normal(size=(rows, 3))
        )

    return draw


def metropolis(rng, rows=1000):
    chain, steps, bars = [rng.normal(size=2)], 2 * rng.normal(size=(rows, 2)), rng.exponential(size=rows)
    for step, bar in zip(steps, bars, strict=True):
        tried = chain[-1] + step
        chain.append(tried if tried @ tried - chain[-1] @ chain[-1] < 2 * bar else chain[-1])
    return np.array(chain[1:]), rng.normal(size=(rows, 2)), {}


def converted(convert, values=lambda rng: rng.integers(10, size=(2, 300, 3)) / 10):
    def draw(rng):
        x, y = values(rng)
        return x, convert(y), {}

    return draw


def as_bfloat16(values):
    mantissa, exponent = np.frexp(values)
    return np.ldexp(np.rint(mantissa * 256) / 256, exponent).astype(np.float32)


def thirds(rng):
    return rng.integers(7, size=(2, 300, 2)) / 3


def mostly_zero(rng):
    return np.where(rng.random((2, 300, 2)) < 0.5, 0, rng.exponential(size=(2, 300, 2)))


def beside(column):
    """Two tables of noise, and a column from `column(rng, side)`."""

    def draw(rng):
        x, y = (
            {"a": own[:, 0], "b": own[:, 1], **column(rng, side)} for side, own in enumerate(normal(rng, 200))
        )
        return x, y, {}

    return draw


def blurred_ids(rng, side):
    ids = 300 * side + rng.choice(300, 200, replace=False)
    ids[:5] = 300 * (1 - side) + np.arange(5)
    return {"ticket": rng.permutation(ids)}


def stamps(rng, side):
    seconds = 86_400 * (30 * side + rng.uniform(0, 31, 200))
    return {"seen": np.datetime64("2024-01-01T00:00:00") + seconds.astype("m8[s]")}


def spelled(*spellings):
    return beside(lambda rng, side: {"c": [spellings[side][k] for k in rng.integers(2, size=200)]})


def with_a_marker(rng, side):
    return {"c": ["?", *(f"{value:.2f}" for value in rng.normal(size=199) + side)]}


def iso_dates(rng, side):
    return {
        "born": (np.datetime64("2020-01-01") + rng.integers(700, size=200) + 200 * side).astype(str).tolist()
    }


def changed(change, rows=500, columns=10):
    def draw(rng):
        x, y = normal(rng, rows, columns)
        change(y)
        return x, y, {}

    return draw


def assign(place, value):
    return lambda y: y.__setitem__(place, value(y[place]) if callable(value) else value)


def sorted_by_a_column(rng, shift=0.0):
    x, y = normal(rng, 500, 4) + rng.normal(size=(2, 500, 1))
    return x[x[:, 0].argsort()], y[y[:, 0].argsort()] + shift, {}


def by_class(rng):
    centres = np.repeat(2 * rng.normal(size=(5, 4)), 100, axis=0)
    x, y = normal(rng, 500, 4) + centres
    return x, y + 0.5, {}


def grouped_by_label(rng):
    """The same 30 classes, in no alphabetical order, and in other shares."""
    labels, effects = rng.permutation(30), rng.normal(size=30)
    x, y = (np.repeat(labels, counts) for counts in (rng.integers(10, 90, 30), 50))
    return *(
        {"label": np.char.add("class ", own.astype(str)), "v": effects[own] + rng.normal(size=len(own))}
        for own in (x, y)
    ), {}


def logged_again_later(rng):
    x, y, _ = logged_twice(rng)
    return *(
        {"at": np.datetime64("2024-01-01") + rng.integers(300, size=len(own)), **dict(enumerate(own.T))}
        for own in (x, y)
    ), {}


def logged_twice_under(option, labels):
    def draw(rng):
        x, y, _ = logged_twice(rng)
        return x, y, {option: (labels(np.arange(len(x))), labels(1000 + np.arange(len(y))))}

    return draw


def scaled_pixels(rng):
    x, y = rng.integers(256, size=(2, 300, 6)) * (np.arange(6) > 0)
    return (
        (x / 255 - 0.1307) / 0.3081,
        (y.astype(np.float32) / 255 - np.float32(0.1307)) / np.float32(0.3081),
        {},
    )


def correlation(columns):
    def change(y):
        y[:, -1] = 0.5 * y[:, 7] + np.sqrt(0.75) * y[:, -1]

    return changed(change, columns=columns)


def reversed_effect(columns):
    def draw(rng):
        tables = []
        for sign, numbers in zip((1, -1), normal(rng, 500, columns - 1), strict=True):
            is_new = rng.random(500) < 0.5
            numbers[:, 3] += sign * 0.4 * (2 * is_new - 1)
            tables.append(
                {"plan": np.where(is_new, "new", "old"), **{f"n{j}": own for j, own in enumerate(numbers.T)}}
            )
        return *tables, {}

    return draw


def hidden_shift(columns):
    def draw(rng):
        loadings, shift = rng.normal(size=(30, columns)) / np.sqrt(30), rng.normal(size=columns)
        x, y = rng.normal(size=(2, 500, 30)) @ loadings + 0.15 * normal(rng, 500, columns)
        return x, y + 0.2 * shift / np.linalg.norm(shift), {}

    return draw


def sentinels(columns):
    return changed(assign(np.s_[:15, 2], -999), 1500, columns)


def moved_rows(columns):
    return changed(assign(np.s_[:15, :3], lambda rows: rows + 8), 1500, columns)


# Both samples come from one law.
ALIKE = {
    "5% of rows logged twice": logged_twice,
    "the same, next to each other": functools.partial(logged_twice, is_adjacent=True),
    "the same, 3,000 v 3,000": functools.partial(logged_twice, rows=3000),
    "the same, within strata": logged_twice_under("strata", lambda rows: rows % 2),
    "the same, across groups": logged_twice_under("groups", lambda rows: rows // 3),
    "every row logged ten times": lambda rng: (
        *(rng.permutation(np.repeat(own, 10, axis=0)) for own in normal(rng, 60)),
        {},
    ),
    "200 rows drawn with replacement v 500": resampled,
    "450 shared rows, and 50 each": shared(0),
    **{f"halves of AR({phi})": adjacent(phi) for phi in (0.2, 0.5, 0.9)},
    "halves of AR(0.5), one column": adjacent(0.5, columns=1),
    "halves of AR(0.9), 3,000 v 3,000": adjacent(0.9, 3000),
    "halves of a random walk": lambda rng: halves(rng.normal(size=(600, 2)).cumsum(axis=0)),
    "slow drift under noise": lambda rng: halves(
        0.3 * series(rng, 2000, 5, 0.99) + rng.normal(size=(2000, 5))
    ),
    "a drifting variance": lambda rng: halves(
        np.exp(0.5 * series(rng, 2000, 2, 0.95)) * rng.normal(size=(2000, 2))
    ),
    "one slow column of 20": lambda rng: halves(
        np.c_[rng.normal(size=(1000, 19)), series(rng, 1000, 1, 0.9)]
    ),
    "AR(0.8), 2,000 v 200": lambda rng: halves(series(rng, 2200, 3, 0.8), 2000),
    "2,000 independent rows v 300 of AR(0.8)": lambda rng: (
        rng.normal(size=(2000, 3)),
        series(rng, 300, 3, 0.8),
        {},
    ),
    "a Metropolis chain v exact draws": metropolis,
    "clusters of 5, stored together": clusters(5),
    "clusters of 40, stored together": clusters(40, 16),
    "hourly AR(0.98), with days as groups": lambda rng: halves(
        series(rng, 2880, 3, 0.98), groups=np.arange(2880) // 24
    ),
    "AR(0.8) within two strata": lambda rng: halves(
        series(rng, 1200, 3, 0.8), strata=np.arange(1200) // 300 % 2
    ),
    "sorted by a column": sorted_by_a_column,
    "tenths, float64 v float32": converted(np.float32),
    "tenths, float64 v float16": converted(np.float16),
    "tenths, float64 v bfloat16": converted(as_bfloat16),
    "tenths that have been through float32": converted(lambda y: np.float64(np.float32(y))),
    "pixels scaled in float64 v in float32": scaled_pixels,
    "thirds in full v at 4 decimals": converted(lambda y: y.round(4), thirds),
    "normal values v at 2 decimals": converted(lambda y: y.round(2), lambda rng: normal(rng, 2000, 1)),
    "0 v 0.3 - 0.2 - 0.1": converted(lambda y: np.where(y == 0, 0.3 - 0.2 - 0.1, y), mostly_zero),
}
ALIKE_TABLES = {
    "rows logged again, with a new date": logged_again_later,
    "an id column": beside(lambda rng, side: {"number": 200 * side + np.arange(200)}),
    "ids with gaps and stragglers": beside(blurred_ids),
    "time stamps of adjacent months": beside(stamps),
    "a full stop": spelled(("<=50K", ">50K"), ("<=50K.", ">50K.")),
    "letter case and spaces": spelled(("New York", "paris"), ("new york ", "Paris")),
    "'10' v '10.0'": spelled(("10", "x"), ("10.0", "x")),
    "'' v None": spelled(("", "a"), (None, "a")),
}
DIFFERENT = {
    "450 shared rows, and 50 that differ": shared(0.6),
    "the same, within strata": shared(0.8, strata=np.arange(1000) % 2),
    "the same, in groups of two": shared(0.8, groups=np.arange(1000) // 2),
    "a sensor that sticks five times": changed(assign(np.s_[np.arange(1000) % 200 < 40, 0], 0), 1000, 4),
    "a shift beside a column with a trend": lambda rng: (
        *(
            np.c_[np.arange(500) + 5 * own[:, 0], own[:, 1:] + shift]
            for own, shift in zip(normal(rng, 500, 4), (0, 0.5), strict=True)
        ),
        {},
    ),
    "a shift in counts": lambda rng: (rng.poisson(20, 200), rng.poisson(23, 200), {}),
    "one row in 7% of y": changed(assign(np.s_[:35], lambda rows: rows[0]), columns=5),
    "a shift of 0.5 in AR(0.5), 1,200 v 1,200": adjacent(0.5, 1200, shift=0.5),
    "the same, one column": adjacent(0.5, 1200, 1, 0.5),
    "a shift in files sorted by a column": functools.partial(sorted_by_a_column, shift=0.5),
    "a shift in files stored class by class": by_class,
    "a shift that starts halfway through y": changed(assign(np.s_[1000:, 0], lambda own: own + 1), 2000),
    "normal values v whole numbers": converted(np.rint, lambda rng: normal(rng, 500, 1)),
}
DIFFERENT_TABLES = {
    "a measurement whose ranges do not overlap": beside(
        lambda rng, side: {"c": rng.integers(500, size=200) + 600 * side}
    ),
    "other shares of classes, stored class by class": grouped_by_label,
    "'A+' v 'A-'": spelled(("A+", "B"), ("A-", "B")),
    "numbers with one '?', shifted": beside(with_a_marker),
    "dates as text, 200 days later": beside(iso_dates),
}
BLIND_SPOTS = {
    f"{name}, {columns} columns": case(columns)
    for name, case, width in (
        ("one correlation from 0 to 0.5", correlation, 33),
        ("a category's effect changes sign", reversed_effect, 17),
        ("a small shift beside 30 factors", hidden_shift, 51),
        ("-999 in 1% of a column", sentinels, 10),
        ("1% of rows moved by 8 in 3 columns", moved_rows, 10),
    )
    for columns in (width, 2 * width)
}


def equal_marginals(rng):
    """120 columns that correlate by 0.98 in x only."""
    x = np.sqrt(0.98) * rng.normal(size=(1000, 1)) + np.sqrt(0.02) * rng.normal(size=(1000, 120))
    return x, rng.normal(size=(30, 120)), {}


# No column differs on its own.
NO_COLUMN_DIFFERS = {
    "120 columns that correlate in x only, 1,000 v 30": equal_marginals,
    "400 skewed columns, 500 v 20": lambda rng: halves(rng.lognormal(size=(520, 400)), 500),
    "400 sparse columns, 500 v 20": lambda rng: halves(rng.poisson(0.02, (520, 400)), 500),
}


@functools.cache
def adult(folder):
    """Its two files, as pandas reads them."""
    import pandas as pd

    return tuple(
        pd.read_csv(folder / f"adult-{part}.csv", header=None, comment="|") for part in ("train", "test")
    )


def real_cases(folder):
    """Those that are alike, and those that differ."""
    magic = np.loadtxt(folder / "magic04.data", delimiter=",", usecols=range(10), max_rows=12_000)

    def with_replacement(rng):
        rows = rng.permutation(magic)
        return rows[rng.integers(5000, size=500)], rows[5000:5500], {}

    def new_country(copies):
        def draw(rng):
            table = adult(folder)[0]
            drawn = [
                table.iloc[rng.choice(len(table), 1000, replace=False)].to_numpy() for _ in range(copies)
            ]
            x, y, _ = halves(np.hstack(drawn))
            y[rng.choice(500, 15, replace=False), 13] = "Atlantis"
            return *({str(j): own.tolist() for j, own in enumerate(rows.T)} for rows in (x, y)), {}

        return draw

    return {"500 MAGIC rows with replacement from 5,000": with_replacement}, {
        f"Adult with 3% in a new country, {15 * copies} columns": new_country(copies) for copies in (1, 2)
    }
