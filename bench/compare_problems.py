"""Alternatives on which bench/compare.py measures power. Each is (rng, rows per sample) -> (x, y)."""

import numpy as np

import common  # noqa: F401
import cases


def _normal(columns, change):
    return lambda rng, n: (rng.normal(size=(n, columns)), change(rng, rng.normal(size=(n, columns))))


def _correlate(rng, y, strength=0.25):
    y[:, 1] = strength * y[:, 0] + np.sqrt(1 - strength**2) * y[:, 1]
    return y


def _clump(rng, y):
    chosen = rng.random(len(y)) < 0.03
    y[chosen] = 0.3 * y[chosen] + 0.9 * rng.normal(size=y.shape[1])
    return y


def _ring(rng, n):
    angle = rng.uniform(0, 2 * np.pi, (2, n))
    radius = 1 + np.array([[0], [0.07]]) * np.sin(6 * angle) + 0.1 * rng.normal(size=(2, n))
    return np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=-1)


def _manifold(rng, n):
    latent = rng.normal(size=(2, n, 3))
    surface = np.concatenate([latent, np.sin(2 * latent)], axis=-1) @ rng.normal(size=(6, 20))
    return surface + np.array([0.2, 0.208])[:, None, None] * rng.normal(size=(2, n, 20))


def _shifted(law, columns, size):
    return lambda rng, n: (
        law(rng, (n, columns)),
        law(rng, (n, columns)) + size * rng.choice([-1, 1], columns),
    )


def _mixed_in(base, other, share):
    def draw(rng, n):
        x, y = base[rng.choice(len(base), (2, n), replace=False)]
        chosen = rng.random(n) < share
        y[chosen] = other[rng.choice(len(other), chosen.sum(), replace=False)]
        return x, y

    return draw


def problems():
    found = {
        "shift, d = 1": _normal(1, lambda rng, y: y + 0.14),
        "shift in any direction, d = 50": _shifted(np.random.Generator.standard_normal, 50, 0.04),
        "Cauchy shift, d = 5": _shifted(np.random.Generator.standard_cauchy, 5, 0.13),
        "spread of one column, d = 30": _normal(30, lambda rng, y: y * np.r_[1.2, np.ones(29)]),
        "logistic tails, d = 3": _normal(3, lambda rng, y: 0.55 * rng.logistic(size=y.shape)),
        "one correlation, d = 10": _normal(10, _correlate),
        "a 3% clump, d = 10": _normal(10, _clump),
        "a rippled ring, d = 2": _ring,
        "noise about a surface, d = 20": _manifold,
    }
    if folder := cases.data_folder():
        (red, white), (gamma, hadron) = cases.wine(folder), cases.magic(folder)
        events, is_signal = cases.higgs(folder)
        found["white wine, 5% red"] = _mixed_in(white, red, 0.05)
        found["MAGIC gammas, 12% hadrons"] = _mixed_in(gamma, hadron, 0.12)
        found["HIGGS background, 40% signal"] = _mixed_in(events[~is_signal], events[is_signal], 0.4)
    return found
