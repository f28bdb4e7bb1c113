"""Mixes of calls, and what they leave behind. test_leaks.py runs them in a process of their own."""

import contextlib
import ctypes
import functools
import gc
import itertools
import os
import sys
import tempfile
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np

import flashmmd as fm
from flashmmd._base import progress, scratch

X, Y = (np.random.default_rng(rows).normal(size=(rows, 3)) for rows in (70, 60))
LONG = np.random.default_rng(0).normal(size=(20_000, 2))  # takes long enough for native code to report
WITH_NAN = np.append(X, np.full((1, 3), np.nan), axis=0)
LABELS = fm.LabelPlan(40, 30, n_resamples=9, rng=0).to_array()
GRAM, STRATA = X @ X.T, np.arange(130) % 3
TABLES = [{"size": rows[:, 0], "sign": np.where(rows[:, 1] > 0, "up", "down")} for rows in (X, Y)]
KERNEL = fm.Gaussian(1.0)
FEW = {"n_resamples": 39, "rng": 0}
CPU = {"device": "cpu", "n_threads": 2}


def broken(*blocks):
    raise ZeroDivisionError


def identity(rows):
    return rows


INPUTS = [X, Y, LONG, WITH_NAN, LABELS, GRAM, STRATA, *TABLES, KERNEL, broken, identity]


def raising(error, call):
    def run():
        with contextlib.suppress(error):
            call()
            sys.exit(f"{call} did not raise {error.__name__}")

    return run


def interrupted(owner, method, call, is_due=lambda *arguments: True):
    def interrupt(*arguments, **options):
        if is_due(*arguments):
            raise KeyboardInterrupt

    def run():
        with mock.patch.object(owner, method, interrupt):
            call()

    return raising(KeyboardInterrupt, run)


def before_the_result(call):
    return interrupted(fm.TestResult, "__init__", call)


def within_native_code(engine):
    call = functools.partial(fm.mmd_test, LONG, LONG, KERNEL, engine=engine, **FEW, **CPU)
    return interrupted(progress.Progress, "report", call, lambda bar, share: share > 0)


def through_temporary_files():
    with mock.patch.object(scratch, "fits_comfortably", lambda size: size == 0):
        fm.compare(X, Y, **FEW, **CPU)


def on_an_executor():
    with ThreadPoolExecutor(2) as pool:
        fm.mmd_test(X, Y, executor=pool, **FEW, device="cpu")


def on_both(test, *arguments, **options):
    return functools.partial(test, X, Y, *arguments, **options)


def quick_calls():
    return [
        on_both(fm.mmd_fuse, n_bandwidths=2, engine="count", **FEW, **CPU),
        on_both(fm.mmd_test, engine="gram", **FEW, **CPU),
        on_both(fm.mmd_agg_inc, n_bandwidths=2, **FEW),
        raising(ValueError, functools.partial(fm.mmd_test, WITH_NAN, Y)),
        before_the_result(on_both(fm.mmd_test, engine="count", **FEW, **CPU)),
    ]


def broad_calls():
    others = (fm.energy_test, fm.distance_test, fm.ctt, fm.mmd_split, fm.me_test, fm.scf_test)
    banks = (fm.mmd_agg, fm.actt, fm.nystrom_test, fm.rff_test)
    return [
        *quick_calls(),
        *(on_both(test, **FEW) for test in others),
        *(on_both(test, n_bandwidths=2, **FEW) for test in banks),
        *(on_both(score) for score in (fm.kid, fm.cmmd, fm.fid, fm.witness, fm.effect_size)),
        on_both(fm.heller_test, n_centers=5, **FEW),
        on_both(fm.mmd2, KERNEL, **CPU),
        on_both(fm.mmd_test, features=identity, strata=STRATA, **FEW, **CPU),
        on_both(fm.mmd_fuse, n_bandwidths=2, max_pairs=2000, **FEW, **CPU),
        functools.partial(fm.compare, *TABLES, **FEW, **CPU),
        functools.partial(fm.mmd_critic, X),
        functools.partial(fm.permuted_mmd2, X, LABELS, [KERNEL, fm.Linear()], **CPU),
        lambda: fm.mmd_test(range(30), range(30, 70), fm.Precomputed(GRAM), **FEW, **CPU),
        through_temporary_files,
        on_an_executor,
        raising(MemoryError, on_both(fm.mmd_fuse, n_resamples=10**9, n_bandwidths=5000)),
        raising(ZeroDivisionError, lambda: fm.mmd_test(X, Y, fm.BlockKernel(broken), **FEW)),
        raising(ZeroDivisionError, on_both(fm.mmd_test, features=broken, **FEW)),
        before_the_result(on_both(fm.compare, **FEW, **CPU)),
        before_the_result(through_temporary_files),
        before_the_result(on_both(fm.ctt, **FEW)),
        within_native_code("gram"),
        within_native_code("count"),
    ]


def allocated_bytes():
    """Those that malloc has handed out, or where only Python can say, Python's."""
    if (read := getattr(ctypes.CDLL(None), "mallinfo2", None)) is None:
        return tracemalloc.get_traced_memory()[0]
    read.restype = type("Info", (ctypes.Structure,), {"_fields_": [("sizes", ctypes.c_size_t * 10)]})
    sizes = read().sizes
    return sizes[4] + sizes[7] - tracemalloc.get_tracemalloc_memory()  # in maps, and in the arenas


def snapshot():
    gc.collect()
    # It keeps some thousands of attribute names.
    (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
    getattr(ctypes.CDLL(None), "malloc_trim", int)(0)  # freed pages that malloc holds on to are no leak
    with open("/proc/self/statm") as statm, open("/proc/self/maps") as maps:
        mapped, resident = (int(pages) * os.sysconf("SC_PAGE_SIZE") for pages in statm.read().split()[:2])
        mapped_files = sum(tempfile.gettempdir() in line for line in maps)
    return {
        "resident bytes": resident,
        "mapped bytes": mapped,
        "allocated bytes": allocated_bytes(),
        "traced bytes": tracemalloc.get_traced_memory()[0],
        "open files": len(os.listdir("/proc/self/fd")),
        "threads": len(os.listdir("/proc/self/task")),
        "temporary files": len(os.listdir(tempfile.gettempdir())) + mapped_files,
        "references": sum(map(sys.getrefcount, INPUTS)),
    }


def growth(calls, count):
    """After a warm-up, which fills every bounded cache."""
    for call in 2 * calls:
        call()
    tracemalloc.start()
    # Python's table of interned strings grows now, or it would do so once at some point in the run.
    list(map(sys.intern, map(str, range(100_000))))
    for call in calls:
        call()
    before = snapshot()
    for call in itertools.islice(itertools.cycle(calls), count):
        call()
    return {name: value - before[name] for name, value in snapshot().items()}
