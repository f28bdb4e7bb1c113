from functools import partial

import flashmmd as fm

TESTS = {
    "mmd_fuse, max_pairs=4,000": partial(fm.mmd_fuse, max_pairs=4000),
    "compare, max_pairs=4,000": partial(fm.compare, max_pairs=4000),
    "MMDAggInc": fm.mmd_agg_inc,
    "MMDAggInc, 5 diagonals": partial(fm.mmd_agg_inc, n_diagonals=5),
}
