"""KID and FID against torchmetrics, on the same features."""

import numpy as np
import pytest

import flashmmd as fm
from flashmmd._base.seed import Seed
from flashmmd._scores.kid import subsets

torch = pytest.importorskip("torch")
their_fid = pytest.importorskip("torchmetrics.image.fid")
their_kid = pytest.importorskip("torchmetrics.image.kid")
pytestmark = pytest.mark.filterwarnings("ignore:Metric `Kernel Inception Distance` will save")

COLUMNS = 64


@pytest.fixture
def features():
    """Correlated and never negative, as a network's are."""
    rng = np.random.default_rng(0)
    mixing = rng.normal(size=(COLUMNS, COLUMNS)) / 8
    return [np.maximum(rng.normal(mean, size=(300, COLUMNS)) @ mixing, 0) for mean in (0, 0.2)]


def _compute(metric_type, x, y, **options):
    identity = torch.nn.Identity()
    identity.num_features = COLUMNS
    metric = metric_type(feature=identity, **options)
    metric.update(torch.from_numpy(x), real=True)
    metric.update(torch.from_numpy(y), real=False)
    with torch.random.fork_rng(devices=[]):
        return metric.compute()


def test_fid_on_all_rows(features):
    x, y = features[0], features[1][:170]
    expected = _compute(their_fid.FrechetInceptionDistance, x, y)
    assert fm.fid(x, y).value == pytest.approx(float(expected), rel=1e-10)


def test_kid_on_all_rows(features):
    expected, _ = _compute(their_kid.KernelInceptionDistance, *features, subsets=1, subset_size=300)
    assert fm.kid(*features).value == pytest.approx(float(expected), rel=1e-10)


def test_kid_on_the_same_subsets(features, monkeypatch):
    x, y = features[0], features[1][:170]
    draws = (torch.from_numpy(rows) for pair in subsets((300, 170), 12, 50, Seed(3)) for rows in pair)
    monkeypatch.setattr(torch, "randperm", lambda rows: next(draws))
    mean, deviation = _compute(their_kid.KernelInceptionDistance, x, y, subsets=12, subset_size=50)
    found = fm.kid(x, y, n_subsets=12, subset_size=50, rng=3)
    assert (found.value, found.subset_deviation) == pytest.approx((float(mean), float(deviation)), rel=1e-10)
