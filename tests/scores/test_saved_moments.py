import numpy as np
import pytest
from scipy.linalg import sqrtm

import flashmmd as fm

RNG = np.random.default_rng(0)
X, Y = RNG.normal(3, size=(90, 6)) @ RNG.normal(size=(6, 6)), RNG.normal(size=(70, 6))


def test_moments_are_the_mean_and_the_covariance():
    for rows in (X, X[:4], X[:, :1], (X + 100).astype(np.uint8)):
        moments = fm.fid_moments(rows)
        np.testing.assert_allclose(moments["mu"], rows.mean(axis=0), rtol=1e-12)
        np.testing.assert_allclose(moments["sigma"], np.atleast_2d(np.cov(rows.T)), atol=1e-12)
        assert moments["n_rows"] == len(rows)


def test_saved_moments_stand_in_for_either_sample(tmp_path):
    np.savez(tmp_path / "x.npz", **fm.fid_moments(X))
    expected, y_moments = fm.fid(X, Y), fm.fid_moments(Y)
    with np.load(tmp_path / "x.npz") as opened:
        for x, y in (
            (tmp_path / "x.npz", Y),
            (str(tmp_path / "x.npz"), y_moments),
            (X, y_moments),
            (opened, Y),
        ):
            found = fm.fid(x, y)
            assert (found.value, found.sample_sizes) == (pytest.approx(expected.value, rel=1e-12), (90, 70))
    with pytest.warns(fm.FlashmmdWarning, match="y has 4 rows"):
        fm.fid(X, fm.fid_moments(Y[:4]))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_the_files_of_other_tools_load(tmp_path, dtype):
    """pytorch-fid and clean-fid write only the first two entries. Some files hold images and more moments."""
    mu, sigma, other = X.mean(axis=0).astype(dtype), np.cov(X, rowvar=False).astype(dtype), np.cov(Y.T)
    np.savez_compressed(tmp_path / "x.npz", mu=mu, sigma=sigma, mu_s=mu[:2], arr_0=np.array([None]))
    expected = np.sum((mu - Y.mean(axis=0)) ** 2) + np.trace(sigma + other - 2 * sqrtm(sigma @ other).real)
    found = fm.fid(tmp_path / "x.npz", Y)
    assert (found.value, found.sample_sizes) == (pytest.approx(expected, rel=1e-9), (None, 70))
    assert "unknown v 70 rows" in str(found)
    assert fm.fid({"mu": 0, "sigma": 4}, {"mu": [[3]], "sigma": [[1]]}).value == pytest.approx(10)


def test_bad_moments_are_named(tmp_path):
    good = fm.fid_moments(X)
    np.save(tmp_path / "rows.npy", X)
    np.save(tmp_path / "pickled.npy", good)
    (tmp_path / "empty.npz").touch()
    (tmp_path / "cut.npz").write_bytes(b"PK\x03\x04")
    for bad, message in [
        ({"mu": good["mu"]}, "y has no 'sigma'"),
        (good | {"mu": good["mu"][:5]}, r"shape \(5,\) and 'sigma' of shape \(6, 6\)"),
        (fm.fid_moments(X[:, :5]), "x has 6 columns and y has 5"),
        (good | {"mu": np.full(6, np.nan)}, "NaN"),
        (good | {"sigma": -good["sigma"]}, "no covariance"),
        (good | {"sigma": np.triu(good["sigma"])}, "no covariance"),
        (good | {"mu": np.full(6, 1e200)}, "overflows"),
        *((path, f"{path.name} is not an .npz file") for path in tmp_path.iterdir()),
    ]:
        with pytest.raises(ValueError, match=message):
            fm.fid(X, bad)
    with pytest.raises(FileNotFoundError):
        fm.fid(X, tmp_path / "absent.npz")
    with pytest.raises(ValueError, match="overflows"):
        fm.fid_moments(X * 1e200)
