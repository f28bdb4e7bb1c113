"""Runs trials in worker processes, and keeps their outcomes in a file that grows as they come in."""

import faulthandler
import json
import multiprocessing
import os
import re
import sys
import time
import warnings
import zlib
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, field

import numpy as np

from .candidates import CANDIDATES
from .nulls import NULLS

_HANG_SECONDS = 600  # for one trial
# What a test may say, and to which sizes. Any other exception is a failure.
_REFUSALS = {
    "wild bootstrap needs samples of equal size": lambda m, n: m != n,
    "training and testing each need two": lambda m, n: min(m, n) < 4,
}


@dataclass
class Outcomes:
    """Of one test on one null. A trial gives a p-value, a refusal or an error."""

    pvalues: list[float] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)  # of every trial
    on_other_engine: list[int] = field(default_factory=list)  # the numbers of such trials

    @property
    def trials(self):
        return len(self.seconds)

    def extend(self, other):
        for name, values in vars(other).items():
            getattr(self, name).extend(values)


def _gist(warning):
    return f"{warning.category.__name__}: {re.sub(r'[0-9][0-9.,]*', '#', str(warning.message))[:90]}"


def _is_refusal(error, pool):
    sizes = pool.m, len(pool.rows) - pool.m
    is_known = any(text in str(error) and applies(*sizes) for text, applies in _REFUSALS.items())
    return is_known and isinstance(error, ValueError)


def run_trials(test, null, trials):
    """Every trial of every cell has a seed of its own, so all are independent."""
    candidate, outcomes = CANDIDATES[test], Outcomes()
    NULLS[null].pool(np.random.default_rng(0), 0, False)  # reads the data before the clock starts
    for trial in trials:
        rng = np.random.default_rng([zlib.crc32(test.encode()), zlib.crc32(null.encode()), trial])
        start = time.process_time()
        pool = NULLS[null].pool(rng, trial, candidate.wants_equal_sizes)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                pvalue, is_on_its_engine = candidate.run(pool, rng)
                if not 0 < pvalue <= 1:
                    raise ArithmeticError(f"the p-value is {pvalue}")
            except Exception as error:
                if _is_refusal(error, pool):
                    outcomes.refusals.append(str(error))
                else:
                    outcomes.errors.append(f"trial {trial}: {error!r}")
            else:
                outcomes.pvalues.append(pvalue)
                outcomes.on_other_engine += [trial] * (not is_on_its_engine)
        outcomes.warnings += sorted(set(map(_gist, caught)))
        outcomes.seconds.append(round(time.process_time() - start, 5))
    return outcomes


def _watched(trials):
    for trial in trials:
        faulthandler.dump_traceback_later(_HANG_SECONDS, exit=True)
        yield trial
    faulthandler.cancel_dump_traceback_later()


def _run_in_worker(test, null, trials):
    faulthandler.enable()
    return run_trials(test, null, _watched(trials))


def load(path):
    found = defaultdict(Outcomes)
    # An interrupted run may leave half a line.
    for line in path.read_text().splitlines() if path.exists() else ():
        if line.endswith("}"):
            record = json.loads(line)
            found[record.pop("test"), record.pop("null")].extend(Outcomes(**record))
    return dict(found)


def run_missing(plan, path, workers):
    """Appends to `path` the trials of `plan` that it lacks."""
    done = Counter({cell: outcomes.trials for cell, outcomes in load(path).items()})
    # The costly cells have the fewest trials. They go first, so that the workers finish together.
    cells = sorted((cell for cell in plan if done[cell] < plan[cell]), key=plan.get)
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", CUDA_VISIBLE_DEVICES="")
    path.parent.mkdir(parents=True, exist_ok=True)
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"))
    try:
        running = {pool.submit(_run_in_worker, *cell, range(done[cell], plan[cell])): cell for cell in cells}
        for number, future in enumerate(as_completed(list(running)), 1):
            test, null = running[future]
            with path.open("a") as file:
                file.write("\n" + json.dumps({"test": test, "null": null, **vars(future.result())}))
            del running[future]
            if number % 50 == 0:
                print(f"{number} of {len(cells)} cells", file=sys.stderr, flush=True)
    except BrokenProcessPool:
        sys.exit(f"FAILED: a worker crashed or hung in one of {list(running.values())[:workers]}")
    finally:
        pool.shutdown(cancel_futures=True)
