"""The count engine's error for the default banks: the worst kernel's RMS over random labellings, as a share
of the null deviation, against the dense oracle.

    python bench/accuracy.py      exits 1 past 1%, or 3% on heavy tails
"""

import sys

import numpy as np

import common
import cases
import flashmmd
import oracle

ROWS, LABELLINGS = 1000, 500


def main() -> int:
    rng, failed = np.random.default_rng(0), False
    data = {name: draw(rng, 2 * ROWS) for name, draw in cases.SYNTHETIC.items()}
    if folder := cases.data_folder():
        data |= {name: np.concatenate([a[:ROWS] for a in load(folder)]) for name, load in cases.REAL.items()}
    labels = oracle.random_labellings(rng, ROWS, ROWS, LABELLINGS)[1:]
    common.print_header("data", "mmd_fuse", "engines", "mmd_agg", "engines")
    for name, z in data.items():
        cells = []
        for test in (flashmmd.mmd_fuse, flashmmd.mmd_agg):
            result = test(z[:ROWS], z[ROWS:], rng=0, engine="count", device="cpu")
            exact = oracle.permuted_mmd2(z, labels, result.kernels)
            binned = flashmmd.permuted_mmd2(z, labels, result.kernels, engine="count", rng=0, device="cpu")
            error = np.max(np.sqrt(np.mean((binned - exact) ** 2, axis=1)) / exact.std(axis=1))
            failed |= error > (0.03 if name in cases.HEAVY_TAILED else 0.01)
            cells += [f"{error:.2%}", result.engine]
        common.print_row(name, *cells)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
