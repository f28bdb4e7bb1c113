import numpy as np
import pytest

import cases
import flashmmd as fm
import oracle

X = np.array([(0, 0), (1, 0), (0, 2), (3, 1), (2, 2)])
Y = np.array([(1, 1), (4, 3), (5, 0), (3, 5)])

# From the MMD-FUSE authors' package (github.com/antoninschrab/mmdfuse) in float64: the statistic, the
# p-value from 20,000 permutations, and the ends of the l1 and l2 grids in its units.
REFERENCE = {
    "wine": (18360.80021218936, 5e-05, (7.4747, 430.306, 4.627702649533568, 334.03901146423)),
    "higgs": (335.4772585182694, 0.02225, (7.861, 62.5, 2.221017953551929, 15.639576592734217)),
    "higgs null": (0.2055217440377879, 0.54767, (7.8345, 62.308, 2.219279950794852, 15.654516792287138)),
    "mnist": (410.1896220826821, 0.0007, (6831.5, 80104.0, 840.1964056100217, 6032.915049957193)),
}


@pytest.fixture(scope="module")
def reference_samples(data):
    (red, white), (real, fake), (rows, signal) = (
        cases.wine(data),
        cases.mnist_and_gan(data),
        cases.higgs(data),
    )
    return {
        "wine": (red[:300], white[:200]),
        "higgs": (rows[~signal][:150], rows[signal][:150]),
        "higgs null": (rows[:90], rows[90:340]),
        "mnist": (real[:60], fake[:60]),
    }


@pytest.mark.parametrize("name", REFERENCE)
@pytest.mark.hardware
def test_matches_the_authors_code(backend, reference_samples, name):
    statistic, pvalue, grid_ends = REFERENCE[name]
    result = fm.mmd_fuse(*reference_samples[name], permute="rows", n_resamples=4000, rng=0, **backend)
    exact = backend["engine"] == "gram"
    assert result.statistic == pytest.approx(
        statistic, **({"abs": 1e-6} if exact else {"rel": 0.01, "abs": 0.1})
    )
    ends = np.array([result.kernels[k].bandwidth for k in (0, 9, 10, 19)]) * np.sqrt([2, 2, 1, 1])
    assert ends == pytest.approx(grid_ends, rel=1e-12 if exact else 0.01)
    assert (
        abs(result.pvalue - pvalue)
        <= 3.5 * np.sqrt(pvalue * (1 - pvalue) * (1 / 4000 + 1 / 20_000)) + 1 / 4000
    )


@pytest.mark.parametrize(
    ("lam", "statistic", "reached"), [(None, 0.3849267329, 40), ("paper", 0.0974890408, 36)]
)
def test_a_worked_example_gives_its_known_values(backend, lam, statistic, reached):
    result = fm.mmd_fuse(X, Y, lam=lam, rng=0, **backend)
    tolerance = 1e-9 if backend["engine"] == "gram" else 1e-6
    assert result.statistic == pytest.approx(statistic, abs=tolerance)
    assert result.kernel_statistics[[0, 9, 10, 19]] == pytest.approx(
        [-0.0029198795, 0.0442752217, -0.0240667204, 0.0259436710], abs=tolerance
    )
    assert (result.pvalue, result.enumerated) == (reached / 126, True)


@pytest.mark.parametrize("normalize", [True, False])
@pytest.mark.parametrize("lam", [1e-3, 2.5, 1e4])
def test_options_against_enumeration(exact_backend, normalize, lam):
    kernels, prior = (
        [fm.Gaussian(1), fm.IMQ(2), fm.Linear(), fm.Energy(), fm.Polynomial(2)],
        [3, 0, 1, 2, 0.5],
    )
    fused, posterior = oracle.fuse(
        np.vstack([X, Y]), oracle.all_labellings(5, 4), kernels, lam, normalize, prior
    )
    result = fm.mmd_fuse(X, Y, kernels, normalize=normalize, lam=lam, prior=prior, **exact_backend)
    assert result.statistic == pytest.approx(fused[0], rel=1e-9)
    assert np.sort(result.null_distribution) == pytest.approx(np.sort(fused), rel=1e-8, abs=1e-12)
    assert result.kernel_weights == pytest.approx(posterior, abs=1e-9)
    assert result.pvalue == np.mean(fused >= fused[0])


def test_the_default_lam_follows_the_smaller_sample():
    assert fm.mmd_fuse(X, Y).lam == 12
    assert fm.mmd_fuse(X, Y, normalize=False).lam == 12**0.5


def test_kernel_that_underflows_adds_nothing(backend):
    alone = fm.mmd_fuse(X, Y, [fm.Gaussian(2)], **backend)
    assert fm.mmd_fuse(X, Y, [fm.Gaussian(2), fm.Gaussian(1e-5)], **backend).pvalue == alone.pvalue


def test_precomputed_bank_matches_the_kernels():
    kernels = [fm.Gaussian(1), fm.Laplace(3)]
    matrices = [fm.Precomputed(oracle.gram(np.vstack([X, Y]), kernel)) for kernel in kernels]
    direct, precomputed = fm.mmd_fuse(X, Y, kernels), fm.mmd_fuse(range(5), range(5, 9), matrices)
    assert (precomputed.statistic, precomputed.pvalue) == (pytest.approx(direct.statistic), direct.pvalue)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lam": 0}, "lam must be positive"),
        ({"lam": "sqrt"}, "lam must be one of"),
        ({"prior": [1, 2]}, "one weight for each of the 20 kernels"),
        ({"prior": [-1] + [1] * 19}, "non-negative"),
        ({"prior": [0] * 20}, "at least one positive"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        fm.mmd_fuse(X, Y, **options)
