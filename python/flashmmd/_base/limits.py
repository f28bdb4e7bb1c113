"""The largest requests that are accepted on any machine. docs/limits.md states them."""

import math

MOST_ROWS = 2**31 - 1  # Native row numbers have 32 bits. This counts all samples together.
MOST_COLUMNS = 2**36  # The engines' smallest panel of rows would take 4 TB.
MOST_DENSE_VALUES = 2**28  # No larger dense copy is made of a sparse matrix. It takes 2 GB in float64.
MOST_VALUES = 2**46  # A view or a sparse file can hold this many, and costs nothing until it is read.
MOST_RESAMPLES = 10**9  # The label generator numbers them in 32 bits.
SMALLEST_FOLLOWED_ALPHA = 1e-8  # Down to this alpha, a test draws enough resamples unasked.
MOST_BATCHES = 1024  # The sums between batches take quadratic memory.
MOST_COMPRESSION = 16  # From this on, no batch is large enough to be halved.
MOST_LANDMARKS = 4096  # Whitening them takes cubic time.

# These lie far beyond any real use, and only catch mistakes.
MOST_KERNELS = 10_000
MOST_THREADS = 4096
MOST_FOURIER_FEATURES = 2**20
MOST_PROBES = 10**6  # A probe is a centre or a direction.
MOST_LOCATIONS = 1000
MOST_SUBSETS = 10**6
MOST_STEPS = 10**8
MOST_TRIALS = 10**8


def require_shape(shape: tuple[int, ...], subject: str) -> None:
    """Refuse a shape beyond the limits. `subject` begins the message, as "x has" does."""
    rows, columns = math.prod(shape[:1]), math.prod(shape[1:])
    counts = {"rows": rows, "columns": columns, "values": rows * columns}
    for (unit, count), most in zip(counts.items(), (MOST_ROWS, MOST_COLUMNS, MOST_VALUES), strict=True):
        if count > most:
            raise ValueError(
                f"{subject} {count:,} {unit}, but at most {most:,} are supported. Use fewer rows or columns."
            )


def require_few_kernels(count: int) -> None:
    """Refuse too many kernels. The count may be partial, so that no huge bank is built only to be refused."""
    if count > MOST_KERNELS:
        raise ValueError(
            f"A bank needs from 1 to {MOST_KERNELS:,} kernels, but this one has {count:,} or more. "
            "Use fewer families or bandwidths."
        )
