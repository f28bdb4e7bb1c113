"""MMD-FUSE on a Dask cluster of two one-thread workers, against two local threads.

python bench/cluster.py [ROWS_PER_SAMPLE]      exits 1 unless identical and at most 1.25 times as long
"""

import sys
import time

import numpy as np
from distributed import Client, LocalCluster

import common
import flashmmd

COLUMNS, MOST_RATIO = 10, 1.25


def main() -> int:
    rows = int(sys.argv[1]) if len(sys.argv) > 1 else 50_000
    x, y = np.random.default_rng(0).standard_normal((2, rows, COLUMNS))
    options = {"rng": 0, "device": "cpu", "progress": False}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        client.run(flashmmd.Linear)  # imports the package

        def cpu_seconds(is_remote: bool) -> float:
            return time.process_time() + (sum(client.run(time.process_time).values()) if is_remote else 0)

        common.print_header(f"{rows:,} v {rows:,}", "seconds", "CPU seconds", "p-value")
        results, seconds = [], []
        for name, where in (("two threads", {"n_threads": 2}), ("two workers", {"executor": client})):
            start, used = time.perf_counter(), cpu_seconds("executor" in where)
            results.append(flashmmd.mmd_fuse(x, y, **options, **where))
            seconds.append(time.perf_counter() - start)
            used = cpu_seconds("executor" in where) - used
            common.print_row(name, f"{seconds[-1]:.2f}", f"{used:.2f}", f"{results[-1].pvalue:.4f}")
    local, remote = results
    is_same = local.to_dict() == remote.to_dict() and np.array_equal(
        local.null_distribution, remote.null_distribution
    )
    print(f"\nratio {seconds[1] / seconds[0]:.2f}; results {'identical' if is_same else 'DIFFER'}")
    return int(not is_same or seconds[1] > MOST_RATIO * seconds[0])


if __name__ == "__main__":
    sys.exit(main())
