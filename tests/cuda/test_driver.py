"""The host side: several devices, the self-check and failures. These need the harness's controls."""

import gc

import numpy as np
import pytest

import flashmmd as fm
from flashmmd._base import gpu
from flashmmd._engine import plan
from flashmmd._engine.cuda import self_check
from flashmmd._engine.devices import open_runtime
from flashmmd._engine.near.budget import Budget
from flashmmd._methods import guarding
from flashmmd._rows.samples import Samples
from flashmmd._units.arrangements import arrangements

pytestmark = [pytest.mark.cuda, pytest.mark.harness]

X, Y = np.random.default_rng(0).normal(scale=30, size=(2, 21, 6))
KERNEL = fm.Gaussian(70)


def test_rows_never_come_to_the_host(on_device, state):
    x, y = np.random.default_rng(1).normal(size=(2, 100, 300))
    fm.mmd2(X, Y, KERNEL, device="cuda")
    before = state.bytes_downloaded
    fm.mmd2(on_device(x), on_device(y), fm.Gaussian(20))
    assert state.bytes_downloaded - before < x.nbytes / 2


def test_the_default_checks_read_few_cells(on_device, state):
    x, y = map(on_device, np.random.default_rng(1).normal(size=(2, 800, 2000)).astype("f4"))
    fm.mmd2(X, Y, KERNEL, device="cuda")
    before = state.bytes_downloaded
    samples, rows = guarding.at_one_precision(Samples.of_two(x, y))
    assert len(arrangements(rows)) == 1
    assert (samples.device, x.host_copies) == (0, 0)
    assert state.bytes_downloaded - before < x.view.nbytes


def test_an_old_driver_is_reported_once(state, on_device, monkeypatch):
    monkeypatch.setattr(gpu, "_reasons_given", set())
    state.driver_version = 11_080
    with pytest.warns(fm.FlashmmdWarning, match=r"has an NVIDIA GPU.*CUDA 11.*needs CUDA 12 \(driver 525\)"):
        assert fm.mmd_test(on_device(X), on_device(Y)).device == "cpu"
    assert fm.mmd_test(on_device(X), on_device(Y)).warnings == ()


def test_the_budget_follows_the_device():
    for device, most_rows in (("cpu", 90_000), ("auto", 731_000)):
        with open_runtime("Test", device, "auto", 1, False) as runtime:
            assert Budget.of("auto", most_rows, runtime, True) is None
            assert Budget.of("auto", most_rows + 1000, runtime, True) is not None


def test_runs_where_the_arrays_are(on_device):
    x, y = on_device(X, device=1), on_device(Y, device=1)
    assert (
        fm.mmd_test(x, y, n_resamples=19).device
        == fm.mmd_test(x, y, n_resamples=19, device="cuda").device
        == "cuda:1"
    )
    assert fm.mmd_test(x, y, n_resamples=19, engine="count").device == "cpu"
    with pytest.raises(ValueError, match="are on cuda:1, but device='cuda:0'"):
        fm.mmd_test(x, y, device="cuda:0")
    with pytest.raises(ValueError, match="different GPUs"):
        fm.mmd_test(x, on_device(Y))


def test_auto_keeps_small_problems_on_the_cpu(state, monkeypatch):
    before = state.launches
    assert (fm.mmd_test(X, Y).device, state.launches) == ("cpu", before)
    monkeypatch.setattr(plan, "_LEAST_SECONDS_FOR_GPU", 1e-9)
    assert fm.mmd_test(X, Y, n_resamples=19).device == "cuda:0"


def test_faulty_device_is_caught_before_its_first_use(state, monkeypatch, request):
    monkeypatch.setattr(plan, "_LEAST_SECONDS_FOR_GPU", 0)
    self_check._disagreement.cache_clear()
    request.addfinalizer(self_check._disagreement.cache_clear)
    state.faulty_tensor_cores = 1
    with pytest.raises(RuntimeError, match="failed its self-check: its tensor-core sums differ"):
        fm.mmd_test(X, Y, device="cuda")
    launches = state.launches
    with pytest.warns(UserWarning, match=r"Using the CPU.*failed its self-check"):
        assert fm.mmd_test(X, Y).device == "cpu"
    assert state.launches == launches


def test_running_out_of_memory(state):
    fm.mmd2(X, Y, KERNEL, device="cuda")
    state.memory_limit = state.memory_in_use + 20_000
    with pytest.raises(RuntimeError, match="out of memory"):
        fm.mmd_fuse(X, Y, device="cuda")


@pytest.mark.parametrize("function", [fm.mmd_fuse, fm.compare, fm.kid])
def test_auto_falls_back_when_memory_runs_out(state, monkeypatch, function):
    fm.mmd2(X, Y, KERNEL, device="cuda")
    monkeypatch.setattr(plan, "_LEAST_SECONDS_FOR_GPU", 0)
    state.memory_limit = state.memory_in_use + 100
    with pytest.warns(fm.FlashmmdWarning, match=r"Using the CPU.*out of memory"):
        fallen = function(X, Y, rng=0).to_dict()
    assert {**fallen, "warnings": []} == {**function(X, Y, rng=0, device="cpu").to_dict(), "warnings": []}


@pytest.mark.parametrize("options", [{}, {"engine": "gram"}, {"permute": "batches"}], ids=str)
def test_no_failure_goes_unnoticed_or_leaks(state, options):
    """Fail each CUDA call of a test in turn."""

    def run():
        try:
            return fm.mmd_test(X, Y, fm.Gaussian(70), n_resamples=19, rng=0, device="cuda", **options).pvalue
        except RuntimeError as error:
            return str(error)

    expected = run()
    gc.collect()
    in_use = state.memory_in_use
    for calls in range(1000):
        state.calls_until_failure = calls
        outcome = run()
        assert state.memory_in_use == in_use
        if state.calls_until_failure >= 0:
            break
        assert "injected failure" in outcome
    assert (outcome, calls > 20) == (expected, True)
