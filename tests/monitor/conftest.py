import pickle

import pytest

import flashmmd as fm
from streams import orders


@pytest.fixture(scope="session")
def _fitted():
    return pickle.dumps(fm.Monitor.fit([orders(seed) for seed in range(39)]))


@pytest.fixture
def monitor(_fitted):
    """A monitor of 39 windows of `orders`, which the test may change."""
    return pickle.loads(_fitted)


@pytest.fixture
def path(monitor, tmp_path):
    """The file that `monitor` is saved in."""
    monitor.save(tmp_path / "orders.monitor")
    return tmp_path / "orders.monitor"
