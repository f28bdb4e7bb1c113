"""Absurd requests are refused at once, by an error that says what to lower."""

import inspect
import json
import re
from pathlib import Path

import numpy as np
import pytest

import flashmmd as fm
from flashmmd._base import limits, machine
from support import linux_only

X, Y = np.random.default_rng(0).normal(size=(2, 100, 3))
FUNCTIONS = {
    name: inspect.signature(function).parameters
    for name in fm.__all__
    if inspect.isfunction(function := getattr(fm, name))
}
# These load large libraries before they look at the rows.
ON_TWO_SAMPLES = [
    n for n, options in FUNCTIONS.items() if "y" in options and n not in ("mmd_deep", "automl_test", "c2st")
]

CAP = """
import json, re, resource
def kilobytes(field):
    return int(re.search(field + r":\\s*(\\d+)", open("/proc/self/status").read())[1])
def cap(megabytes, kind=resource.RLIMIT_AS, used="VmSize"):
    resource.setrlimit(resource.RLIMIT_CPU, (100, 100))  # ends a hang
    resource.setrlimit(kind, (1024 * kilobytes(used) + (megabytes << 20), resource.getrlimit(kind)[1]))
def outcome(code):
    try:
        eval(code)
    except (ValueError, MemoryError) as error:
        return f"{type(error).__name__}: {error}"
    return "accepted"
def ones(*shape, dtype=float):
    return np.broadcast_to(np.ones((), dtype), shape)
x, y = np.random.default_rng(0).normal(size=(2, 100, 3))
"""
TOO_MANY = r"ValueError: .* {}, but at most [\d,]+ are supported\. Use fewer"
TOO_BIG = r"MemoryError: This needs about [\d,.]+ GB of memory, but [\d.]+ GB is available\. .*{}"
TOO_MANY_KERNELS = "ValueError: .* 10,000 kernels.* Use fewer"
SHAPES = {
    "10**12, 1": TOO_MANY.format("rows"),
    "4, 10**12": TOO_MANY.format("columns"),
    "10**9, 10**9": TOO_MANY.format("values"),
    "10**9, 1": TOO_BIG.format("fewer rows"),
    "4, 10**8": TOO_BIG.format("columns"),
    "10**6, 10**6": TOO_BIG.format("fewer rows or columns"),
}
REFUSALS = {
    **{
        f"fm.{name}(ones({shape}), ones({shape}){', fm.Linear()' * (name == 'mmd2')})": message
        for name in ON_TWO_SAMPLES
        for shape, message in SHAPES.items()
    },
    **{
        f"fm.{name}(x, y, n_bandwidths=5000, n_resamples=10**5)": TOO_BIG.format("fewer resamples.* kernels")
        for name in ON_TWO_SAMPLES
        if "n_bandwidths" in FUNCTIONS[name]
    },
    **{
        f"fm.{name}(x, y, n_resamples=10**9)": TOO_BIG.format("fewer resamples")
        for name in ON_TWO_SAMPLES
        if "n_resamples" in FUNCTIONS[name]
    },
    "fm.mmd_test(x, y, null='spectral', n_resamples=10**9)": TOO_BIG.format("fewer resamples"),
    "fm.mmd_agg(x, y, bandwidths=ones(10**9))": TOO_MANY_KERNELS,
    "fm.mmd_fuse(x, y, ['all'] * 1000, bandwidths=range(1, 9999))": TOO_MANY_KERNELS,
    "fm.mmd_critic(ones(10**12))": TOO_MANY.format("rows"),
    "fm.witness(x, y, ones(10**10, 3))": TOO_MANY.format("rows"),
    "fm.Precomputed(ones(10**7, 10**7))": TOO_MANY.format("values"),
    "fm.mmd_fuse([ones(10**9), ones(3)], y)": "ValueError: x is not a rectangular array",
    "fm.mmd_fuse(ones(10**9, dtype=object), y)": TOO_BIG.format("not of objects"),
    "fm.mmd_test(ones(10**9, 3), y, features=abs)": TOO_BIG.format("fewer rows"),
    "fm.mmd_test(range(10**9), range(9), features=abs)": TOO_BIG.format("fewer rows"),
    "fm.compare({'a': ones(10**12)}, {'a': ones(9)})": TOO_MANY.format("rows"),
    "fm.compare({'a': ones(10**8)}, {'a': ones(9)})": TOO_BIG.format("fewer rows"),
    "fm.compare(ones(2, 300_000), ones(2, 300_000))": TOO_BIG.format("fewer columns"),
    "fm.mmd_agg(x, y, weights=ones(10**9))": "ValueError: weights needs one weight for each",
    "fm.mmd_fuse(x, y, n_resamples=10**5000)": "ValueError: n_resamples must be from 1 to",
    "fm.Gaussian(10**400)": "ValueError: bandwidth must be finite",
    "fm.mmd_agg_inc(ones(10**5), ones(10**5), n_diagonals=10**9, n_resamples=10**4)": TOO_BIG.format("diag"),
    "fm.rff_test(x, y, n_features=2**20)": TOO_BIG.format("fewer features"),
    "fm.scf_test(ones(10**5), ones(10**5), n_frequencies=1000)": TOO_BIG.format("frequencies"),
    "fm.permuted_mmd2(x, ones(10**9, 100), fm.Linear())": TOO_BIG.format("fewer (labellings|resamples)"),
    "fm.LabelPlan(10**8, 10**8, n_resamples=0).to_array()": TOO_BIG.format("the plan itself"),
    "fm.power(print, print, n_trials=10**8)": TOO_BIG.format("fewer trials"),
}


@linux_only
@pytest.mark.process
def test_refusals_under_a_memory_cap(run_python):
    done = run_python(f"""{CAP}
import scipy.special
cap(400)
before = kilobytes("VmHWM")
print(json.dumps([{{code: outcome(code) for code in {list(REFUSALS)}}}, kilobytes("VmHWM") - before]))
""")
    outcomes, growth = json.loads(done.stdout)
    assert {code: text for code, text in outcomes.items() if not re.match(REFUSALS[code], text)} == {}
    assert growth < 100_000


@linux_only
@pytest.mark.process
def test_a_cap_on_workspace_imports_or_stacks_is_explained_or_kept_to(run_python):
    """Too little for a native workspace, for SciPy, and for the threads' stacks."""
    done = run_python(f"""{CAP}
z = np.random.default_rng(0).normal(size=(2000, 3))
fm.mmd_agg_inc(x, y, n_threads=1)
cap(3)
print(outcome("fm.mmd_agg_inc(z, z, n_threads=1)"))
cap(60)
print(outcome("fm.nystrom_test(x, y)"))
many, one = (fm.witness(z, z + 1, kernel=fm.Gaussian(1), n_threads=threads) for threads in (4096, 1))
print((many == one).all())
""")
    workspace, scipy, threads = done.stdout.splitlines()
    assert re.match("MemoryError: This needs more memory .* Use fewer", workspace)
    assert re.match("MemoryError: .* to load SciPy.* Raise that limit", scipy)
    assert threads == "True"


@linux_only
@pytest.mark.process
def test_command_refuses_sparse_files_and_absurd_options(run_python, tmp_path):
    for name, shape in {"long": (2**31, 1), "wide": (2, 2**31), "small": (50, 1)}.items():
        for side in "xy":
            np.lib.format.open_memmap(tmp_path / f"{name}_{side}.npy", "w+", np.uint8, shape)
    cases = {
        "long": ("--method=ctt", "at most 2,147,483,647 are supported"),
        "wide": ("--method=compare", "GB is available. Use fewer rows or columns"),
        "small": ("--resamples=1000000000", "GB is available. Use fewer resamples"),
    }
    commands = [
        ["compare", *(str(tmp_path / f"{name}_{side}.npy") for side in "xy"), option]
        for name, (option, _) in cases.items()
    ]
    done = run_python(f"""{CAP}
from flashmmd._cli import main
cap(400, resource.RLIMIT_DATA, "VmData")
print([main(command) for command in {commands}])
""")
    for path in tmp_path.iterdir():
        path.unlink()
    assert done.stdout == "[2, 2, 2]\n"
    assert [message for _, message in cases.values() if message not in done.stderr] == []


@linux_only
def test_container_limits_reach_the_public_functions(tmp_path, monkeypatch):
    (tmp_path / "memory.max").write_text("200000000\n")
    (tmp_path / "pids.max").write_text("20\n")
    monkeypatch.setattr(machine, "_cgroup_folders", lambda controller: [tmp_path])
    monkeypatch.setattr(machine, "_task_quotas", machine._task_quotas.__wrapped__)
    monkeypatch.setattr(machine.threading, "active_count", lambda: 1)
    with pytest.raises(MemoryError, match=r"0\.20 GB is available\. Use fewer resamples"):
        fm.mmd_fuse(X, Y, n_resamples=300_000)
    assert (machine.usable_threads(4), machine.usable_threads(4096)) == (4, 11)


def test_compare_looks_at_the_disk_before_the_rows(monkeypatch):
    """The rows would be refused too, but only by a pass over them."""
    monkeypatch.setattr(machine, "ALWAYS_AFFORDABLE", np.inf)
    rows = np.broadcast_to(np.nan, (10**9, 10**4))
    with pytest.raises(MemoryError, match="GB of temporary space"):
        fm.compare(rows, rows)


@linux_only
@pytest.mark.slow
@pytest.mark.process
def test_compare_on_files_larger_than_the_heap(run_python, tmp_path):
    """384 MB of rows, with 300 MB of room."""
    paths, rng = [str(tmp_path / name) for name in ("x.npy", "y.npy")], np.random.default_rng(0)
    for path in paths:
        np.save(path, rng.standard_normal((150_000, 160)))
    options = {"drop": 7, "max_pairs": 10**7, "n_resamples": 39, "rng": 0, "n_threads": 1}
    done = run_python(f"""{CAP}
fm.compare(x, y)
cap(300, resource.RLIMIT_DATA, "VmData")
print(json.dumps(fm.compare(*(np.load(path, mmap_mode="r") for path in {paths}), **{options}).to_dict()))
""")
    assert json.loads(done.stdout) == fm.compare(*map(np.load, paths), **options).to_dict()
    for path in tmp_path.iterdir():
        path.unlink()


def stated_limits():
    page = (Path(__file__).parents[2] / "docs" / "limits.md").read_text("utf-8").split("## Memory")[0]
    return {what: int(most.replace(",", "")) for what, most in re.findall(r"\| (.*) \| ([\d,]+) \|", page)}


def test_the_page_states_every_limit():
    coded = [value for name, value in vars(limits).items() if name.startswith("MOST_")]
    assert sorted(stated_limits().values()) == sorted(coded)


@pytest.mark.parametrize("what", [what for what in stated_limits() if what.startswith("`")])
def test_each_option_has_its_stated_limit(what):
    most, (options, _, owner) = stated_limits()[what], what.replace("`", "").partition(" of ")
    for option in options.split(", "):
        names = [owner] if owner else [name for name in ON_TWO_SAMPLES if option in FUNCTIONS[name]]
        arguments = {name: (X, Y, fm.Linear())[: 2 + (name == "mmd2")] for name in names}
        for name, given in (arguments or {"power": (print, print)}).items():
            with pytest.raises(ValueError, match=f"{option} must be from .* to {most:,}, not {most + 1:,}"):
                getattr(fm, name)(*given, **{option: most + 1})
