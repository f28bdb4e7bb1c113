"""The TorchMetrics KID, against TorchMetrics' own."""

import pickle

import pytest

import flashmmd as fm

torch = pytest.importorskip("torch")
host = pytest.importorskip("torchmetrics.image.kid")

from flashmmd.integrations.torchmetrics import KernelInceptionDistance  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore:Metric `Kernel Inception Distance` will save")

_GENERATOR = torch.Generator().manual_seed(0)
REAL = torch.rand(40, 3, 2, 2, generator=_GENERATOR, dtype=torch.float64)
FAKE = torch.rand(30, 3, 2, 2, generator=_GENERATOR, dtype=torch.float64) ** 2


def filled(kind=KernelInceptionDistance, real=REAL, fake=FAKE, **options):
    metric = kind(torch.nn.Flatten(), **options)
    for images, is_real in ((real, True), (fake, False)):
        for batch in images.split(16):
            metric.update(batch, real=is_real)
    return metric


def seeded(metric):
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(1)
        return metric.compute()


@pytest.mark.parametrize("kernel", [{}, {"degree": 2, "gamma": 0.7, "coef": 3.0}])
def test_the_same_seed_gives_the_hosts_figures(kernel):
    kinds = (KernelInceptionDistance, host.KernelInceptionDistance)
    ours, theirs = (seeded(filled(kind, subsets=5, subset_size=20, **kernel)) for kind in kinds)
    torch.testing.assert_close(ours, theirs, rtol=1e-10, atol=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_all_rows_give_kid_and_its_standard_error(dtype):
    real, fake = REAL.to(dtype), FAKE.to(dtype)
    score = fm.kid(real, fake)
    expected = torch.tensor(score.value), torch.tensor(score.standard_error)
    torch.testing.assert_close(filled(real=real, fake=fake, subsets=None).compute(), expected)


def test_pickle_and_reset():
    metric = pickle.loads(pickle.dumps(filled(subsets=None, reset_real_features=False)))
    before = metric.compute()
    metric.reset()
    with pytest.raises(ValueError, match="0 fake images"), pytest.warns(UserWarning, match="before"):
        metric.compute()
    metric.update(FAKE, real=False)
    assert metric.compute() == before


def test_rows_are_gathered_from_other_ranks():
    theirs = iter([REAL[16:].flatten(1), FAKE[16:].flatten(1)])
    metric = filled(
        real=REAL[:16],
        fake=FAKE[:16],
        subsets=None,
        distributed_available_fn=lambda: True,
        dist_sync_fn=lambda own, group: [own, next(theirs)],
    )
    assert metric.compute() == filled(subsets=None).compute()


def test_too_few_images():
    with pytest.raises(ValueError, match="30 fake images, but subset_size is 35"):
        filled(subset_size=35).compute()
