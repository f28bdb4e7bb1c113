from functools import partial

import flashmmd as fm

TESTS = {"MMDAggInc": fm.mmd_agg_inc, "MMDAggInc, 5 diagonals": partial(fm.mmd_agg_inc, n_diagonals=5)}
