"""Derives the sum of exponentials in python/flashmmd/_engine/sweep/exponentials.py, with mpmath.

python bench/gaussian_terms.py

Samples of a sum of n exponentials make a Hankel matrix of rank n, whose range a shift by one sample maps
to itself. So the rates come from the leading eigenvectors of the Gaussian's Hankel matrix, and the weights
from least squares.
"""

import mpmath as mp

PAIRS, SAMPLES = 8, 130
STEP = mp.mpf(1) / 16


def gaussian(t: mp.mpf) -> mp.mpf:
    return mp.exp(-t * t / 2)


def find_rates() -> list[mp.mpc]:
    hankel = mp.matrix([[gaussian((i + j) * STEP) for j in range(SAMPLES)] for i in range(SAMPLES)])
    sizes, vectors = mp.eigsy(hankel)
    leading = sorted(range(SAMPLES), key=lambda k: -abs(sizes[k]))[: 2 * PAIRS]
    basis = mp.matrix([[vectors[i, k] for k in leading] for i in range(SAMPLES)])
    before, after = basis[: SAMPLES - 1, :], basis[1:, :]
    decays = mp.eig((before.T * before) ** -1 * before.T * after, right=False)
    return sorted((-mp.log(decay) / STEP for decay in decays if decay.imag < 0), key=mp.im)


def find_weights(rates: list[mp.mpc]) -> list[mp.mpc]:
    """The value and the slope at 0 are held, as a wide kernel's signal is in the curvature there."""
    points, heavy = [mp.mpf(i * i) / 4000 for i in range(1, 220)], mp.mpf(10) ** 8
    terms = [[mp.exp(-rate * t) for rate in rates] for t in points]
    terms += [[heavy * rate**power for rate in rates] for power in (0, 1)]
    design = mp.matrix([[part for term in row for part in (term.real, -term.imag)] for row in terms])
    found = mp.lu_solve(design, mp.matrix([*map(gaussian, points), heavy, 0]))
    return [mp.mpc(found[2 * k], found[2 * k + 1]) for k in range(PAIRS)]


def main() -> None:
    mp.mp.dps = 70
    rates = [mp.mpc(complex(rate)) for rate in find_rates()]
    terms = [
        (complex(rate), complex(weight)) for rate, weight in zip(rates, find_weights(rates), strict=True)
    ]
    print(*terms, sep=",\n")
    points = [mp.mpf(i) / 200 for i in range(3000)]
    error = max(abs(sum(w * mp.exp(-t * s) for s, w in terms).real - gaussian(t)) for t in points)
    print(f"largest error: {float(error):.2g}")


if __name__ == "__main__":
    main()
