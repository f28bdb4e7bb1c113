import pytest

from flashmmd._base.progress import Progress
from flashmmd._engine.cluster import tiles


@pytest.fixture(autouse=True)
def many_jobs(monkeypatch):
    """Small problems are cut as finely as they can be, up to 21 jobs."""
    monkeypatch.setattr(tiles, "job_count", lambda *_: 21)


@pytest.fixture
def after_first_job(monkeypatch):
    """Runs an action once, when a pass has received some of its results but not all."""

    def arm(action):
        armed = [action]

        def report(_, share):
            if armed and 0 < share < 1:
                armed.pop()()

        monkeypatch.setattr(Progress, "report", report)
        return armed

    return arm
