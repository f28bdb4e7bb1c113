"""The tests that need no kernel choice and no training, at their defaults."""

import flashmmd as fm

TESTS = {"Heller": fm.heller_test, "energy": fm.energy_test, "sliced Wasserstein": fm.distance_test}
