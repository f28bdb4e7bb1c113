"""The tests that the benchmarks run, with their budgets: each module's TESTS maps a name to a test."""

import importlib
import pkgutil


def find(names):
    """All of them, if no names are given."""
    tests = {}
    for module in pkgutil.iter_modules(__path__):
        tests |= importlib.import_module(f"{__name__}.{module.name}").TESTS
    return {name: tests[name] for name in names or tests}
