"""Readers for the files that people save. They return the two samples that `compare` takes."""

import os

# Arrow's own allocator reserves 128 MB or more at once, which `ulimit` counts. Arrow reads this on import.
os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
