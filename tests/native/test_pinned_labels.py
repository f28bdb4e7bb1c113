"""A key names the same labellings on every processor. The digests come from the x86-64 build."""

import hashlib

import numpy as np
import pytest

from flashmmd import _cpu
from flashmmd._units.labellings import RandomLabellings


@pytest.mark.parametrize(
    ("rows", "marked", "paired", "digest"),
    [
        (70, 3, False, "2331c84600f3815f"),
        (9000, 2600, False, "07c5c693e716b8ae"),
        (150, 75, True, "7ce36a925e087507"),
    ],
)
def test_labels_are_those_of_x86(isa, rows, marked, paired, digest):
    seats = np.arange(rows, dtype=np.uint32) * 7 % rows if paired else None
    observed = seats % 2 == 0 if paired else np.arange(rows) < marked
    words = RandomLabellings(observed, 200, 0xFEDCBA9876543210, seats).words(
        _cpu.Runner(isa, 2, None), 0, 200
    )
    assert hashlib.sha256(words.astype("<u8").tobytes()).hexdigest()[:16] == digest
