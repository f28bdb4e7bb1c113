"""Time and peak memory of one forward and backward pass of mmd2_loss."""

import argparse
import time

import torch

import flashmmd as fm
from common import peak_bytes, print_header, print_row
from flashmmd.torch import mmd2_loss


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=50_000, help="of each sample")
    parser.add_argument("--columns", type=int, default=10)
    parser.add_argument("--kernels", type=int, default=2, help="Gaussian ones, an octave apart")
    options = parser.parse_args()
    generator = torch.Generator().manual_seed(0)
    x, y = (torch.randn(options.rows, options.columns, generator=generator).requires_grad_() for _ in "xy")
    kernels = [fm.Gaussian(options.columns**0.5 / 2**octave) for octave in range(options.kernels)]
    before, start, cpu_start = peak_bytes(), time.perf_counter(), time.process_time()
    mmd2_loss(x, 1.1 * y, kernels).backward()
    seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
    assert all(sample.grad.any() for sample in (x, y))
    print_header("rows", "columns", "kernels", "threads", "seconds", "CPU seconds", "MB before", "peak MB")
    sizes = f"{options.rows:,} v {options.rows:,}", options.columns, options.kernels, torch.get_num_threads()
    print_row(*sizes, f"{seconds:.1f}", f"{cpu_seconds:.1f}", before // 10**6, peak_bytes() // 10**6)


if __name__ == "__main__":
    main()
