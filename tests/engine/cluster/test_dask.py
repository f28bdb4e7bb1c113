"""A real Dask cluster: two worker processes on loopback."""

import collections
import logging
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import flashmmd as fm
from flashmmd._base import config
from flashmmd._engine.cluster import dask_workers
from support import slow

distributed = pytest.importorskip("distributed")
dask = pytest.importorskip("dask")
pytestmark = pytest.mark.process

X, Y = np.random.default_rng(0).normal(size=(2, 1500, 4))
OPTIONS = {"n_resamples": 500, "rng": 0, "device": "cpu"}


@pytest.fixture(scope="module")
def cluster():
    # Spare copies are dropped on a timer, which would make the number of transfers depend on the load.
    with (
        dask.config.set({"distributed.scheduler.active-memory-manager.start": False}),
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.CRITICAL,
        ) as started,
        distributed.Client(started, set_as_default=False) as client,
    ):
        yield started.scheduler, client


@pytest.fixture
def client(cluster):
    """Afterwards, checks that the call left nothing behind."""
    scheduler, connected = cluster
    connected.wait_for_workers(2, timeout=60)
    scheduler.transition_log.clear()
    yield connected
    deadline = time.monotonic() + 30
    while scheduler.tasks and time.monotonic() < deadline:
        time.sleep(0.01)
    assert not scheduler.tasks


@pytest.fixture(scope="module")
def local():
    return fm.mmd_agg(X, Y, **OPTIONS)


def assert_identical(found, expected):
    assert (found.engine, found.to_dict()) == ("count", expected.to_dict())
    np.testing.assert_array_equal(found.null_distribution, expected.null_distribution)


def times_computed(cluster, kind):
    log = cluster[0].transition_log
    return collections.Counter(t.key for t in log if t.finish == "memory" and f"-{kind}-" in t.key[0])


def test_identical_with_one_copy_per_worker(cluster, client, local):
    client.run(lambda dask_worker: dask_worker.transfer_incoming_log.clear())
    assert_identical(fm.mmd_agg(X, Y, executor=client, **OPTIONS), local)
    assert list(times_computed(cluster, "data").values()) == [1, 1]  # the rows and the labels
    received = client.run(
        lambda dask_worker: [k for t in dask_worker.transfer_incoming_log for k in t["keys"]]
    )
    # Each went from the worker that unpacked it to the other one.
    assert sorted(key for keys in received.values() for key in keys) == sorted(
        times_computed(cluster, "data")
    )


def test_workers_add_up_results(cluster, client, local, monkeypatch):
    monkeypatch.setattr(dask_workers, "_MOST_FETCHES", 6)
    assert_identical(fm.mmd_agg(X, Y, executor=client.get_executor(), **OPTIONS), local)
    assert len(times_computed(cluster, "sum")) == 6


def test_gram_on_large_data(client):
    x, y = np.random.default_rng(1).normal(size=(2, 300, 2200))  # Dask would warn of a task this large
    with ThreadPoolExecutor(1) as thread:
        assert fm.mmd2(x, y, fm.Linear(), executor=client) == fm.mmd2(x, y, fm.Linear(), executor=thread)


def test_errors_surface(client, monkeypatch):
    monkeypatch.setattr(config, "__version__", "0.0.0")
    with pytest.raises(RuntimeError, match="Install the same version"):
        fm.mmd_agg(X, Y, executor=client, **OPTIONS)


def test_interrupt_cancels(client, after_first_job):
    def interrupt():
        raise KeyboardInterrupt

    after_first_job(interrupt)
    with pytest.raises(KeyboardInterrupt) as held:  # its traceback keeps the futures alive
        fm.mmd_agg(X, Y, executor=client, **OPTIONS)
    assert held.traceback


@pytest.mark.parametrize("killed", [1, slow(2)], ids=["one", "every holder of the data"])
def test_the_result_survives_killed_workers(cluster, client, local, after_first_job, killed):
    processes = list(client.run(os.getpid).values())[:killed]
    armed = after_first_job(lambda: [os.kill(process, signal.SIGKILL) for process in processes])
    assert_identical(fm.mmd_agg(X, Y, executor=client, **OPTIONS), local)
    assert not armed
    assert killed == 1 or list(times_computed(cluster, "data").values()) == [2, 2]
