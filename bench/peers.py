"""Time and peak memory beside a dense NumPy version and other packages, on synthetic and real data.

    python bench/peers.py [--python PEERS_ENVIRONMENT/bin/python] [--limit SECONDS]

The peers' environment needs `pip install torch kerneltests pted alibi-detect`. FLASHMMD_DATA names the
folder of real data.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import common
import cases

TABLES = {"mmd_fuse": ["dense FUSE", "kerneltests"], "mmd_test": ["dense MMD", "pted", "alibi-detect"]}


def problems() -> dict[str, tuple[np.ndarray, ...]]:
    rng = np.random.default_rng(0)
    found = {f"normal {n}": tuple(rng.standard_normal((2, n, 10), "f4")) for n in (500, 2000, 10_000)}
    if folder := cases.data_folder():
        found |= {
            name: tuple(a.reshape(len(a), -1) for a in load(folder)) for name, load in cases.REAL.items()
        }
    return dict(sorted(found.items(), key=lambda item: (sum(map(len, item[1])), item[1][0].size)))


def measure(python: str, tool: str, problem: Path) -> dict[str, float]:
    command = [python, str(Path(__file__).with_name("tools.py")), tool, str(problem)]
    return json.loads(
        subprocess.check_output(command, env=common.unrestricted_environment()).splitlines()[-1]
    )


def describe(result: dict[str, float]) -> str:
    return f"{result['seconds']:.3g} s, {result['bytes'] / 1e6:,.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", help="an interpreter that has the peers; without it they are left out")
    parser.add_argument("--limit", type=float, default=120, help="skip a run that would take longer")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder) / "problem.npz"
        for ours, others in TABLES.items():
            others = [tool for tool in others if options.python or tool.startswith("dense")]
            common.print_header("data", "rows", "columns", ours, "p", *others)
            seconds_per_pair = dict.fromkeys(others, 0.0)
            for name, (x, y) in problems().items():
                np.savez(saved, x=x, y=y)
                own, pairs, cells = measure(sys.executable, ours, saved), (len(x) + len(y)) ** 2, []
                for tool in others:
                    if seconds_per_pair[tool] * pairs > options.limit:
                        cells.append("not run")
                        continue
                    other = measure(
                        sys.executable if tool.startswith("dense") else options.python, tool, saved
                    )
                    seconds_per_pair[tool] = other["seconds"] / pairs
                    cells.append(f"{describe(other)} ({other['seconds'] / own['seconds']:,.0f}x)")
                sizes = f"{len(x):,} v {len(y):,}"
                common.print_row(
                    name.rstrip(" 0123456789"),
                    sizes,
                    x.shape[1],
                    describe(own),
                    f"{own['pvalue']:.2g}",
                    *cells,
                )


if __name__ == "__main__":
    main()
