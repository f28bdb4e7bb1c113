"""Dense float64 MMD, written straight from the formulas and sharing no code with the package."""

import functools
import itertools

import numpy as np
from scipy.spatial.distance import pdist, squareform
from scipy.special import logsumexp

import flashmmd as fm

METRICS = {"l1": "cityblock", "l2": "euclidean"}
MATERN_POLYNOMIALS = {
    0.5: lambda t: 1,
    1.5: lambda t: 1 + 3**0.5 * t,
    2.5: lambda t: 1 + 5**0.5 * t + 5 * t**2 / 3,
    3.5: lambda t: 1 + 7**0.5 * t + 14 * t**2 / 5 + 7 * 7**0.5 * t**3 / 15,
    4.5: lambda t: 1 + 3 * t + 27 * t**2 / 7 + 18 * t**3 / 7 + 27 * t**4 / 35,
}


def flat(z):
    return np.asarray(z, np.float64).reshape(len(z), -1)


def distances(z, metric):
    return _distances(flat(z).tobytes(), len(z), metric)


@functools.lru_cache(maxsize=2)
def _distances(raw, rows, metric):
    z = np.frombuffer(raw).reshape(rows, -1)
    return squareform(pdist(z, METRICS[metric]))


def gram(z, kernel):
    z = flat(z)
    match kernel:
        case fm.Gaussian(h):
            return np.exp(-((distances(z, "l2") / h) ** 2) / 2)
        case fm.Laplace(h):
            return np.exp(-distances(z, "l1") / h)
        case fm.IMQ(h):
            return (1 + (distances(z, "l2") / h) ** 2) ** -0.5
        case fm.RationalQuadratic(h, a):
            return (1 + (distances(z, "l2") / h) ** 2 / (2 * a)) ** -a
        case fm.Matern(h, nu, metric):
            t = distances(z, metric) / h
            return MATERN_POLYNOMIALS[nu](t) * np.exp(-np.sqrt(2 * nu) * t)
        case fm.Energy(power):
            return -(distances(z, "l2") ** power)
        case fm.Linear():
            return z @ z.T
        case fm.Polynomial(degree, gamma, coef0):
            return (z @ z.T * (gamma or 1 / z.shape[1]) + coef0) ** degree
    raise AssertionError(kernel)


def weighted_mmd2(k, x_weights, y_weights, unbiased=True):
    x, y = np.append(x_weights, 0 * y_weights), np.append(0 * x_weights, y_weights)
    pairs = 1 - unbiased * np.eye(len(k))
    xx, yy, xy = (np.average(k, weights=np.outer(a, b) * pairs) for a, b in ((x, x), (y, y), (x, y)))
    return xx + yy - 2 * xy


def mmd2_of_gram(k, labels, unbiased=True):
    a = np.atleast_2d(labels).astype(np.float64)
    b = 1 - a
    m, n = a.sum(axis=1), b.sum(axis=1)
    if unbiased:
        k = k - np.diag(np.diag(k))
    ak, bk = a @ k, b @ k
    xx, yy, xy = (ak * a).sum(axis=1), (bk * b).sum(axis=1), (ak * b).sum(axis=1)
    return xx / (m * (m - unbiased)) + yy / (n * (n - unbiased)) - 2 * xy / (m * n)


def permuted_mmd2(z, labels, kernels, unbiased=True):
    return np.array([mmd2_of_gram(gram(z, kernel), labels, unbiased) for kernel in kernels])


def paired_mmd2(x, y, kernel):
    n = len(x)
    k = gram(np.concatenate([x, y]), kernel)
    h = k[:n, :n] + k[n:, n:] - k[:n, n:] - k[n:, :n]
    return (h.sum() - np.trace(h)) / (n * (n - 1))


def null_deviation(k, m):
    """Of the unbiased statistic over all labellings."""
    size = len(k)
    n = size - m
    k = k - k[np.triu_indices(size, 1)].mean()
    np.fill_diagonal(k, 0)
    w = (k**2).sum() - 2 * (k.sum(axis=1) ** 2).sum() / (size - 2)
    return np.sqrt(2 * (size - 1) * (size - 2) * w / (size * (size - 3) * m * (m - 1) * n * (n - 1)))


def all_labellings(m, n):
    """The first is the observed one."""
    return np.array([np.isin(range(m + n), rows) for rows in itertools.combinations(range(m + n), m)])


def random_labellings(rng, m, n, count):
    observed = np.arange(m + n) < m
    return np.vstack([observed, rng.permuted(np.tile(observed, (count, 1)), axis=1)])


def median(z, metric="l2"):
    return np.median(np.append(pdist(flat(z), METRICS[metric]), np.zeros(len(z))))


def fuse_grid(z, metric, size=10):
    listed = distances(z, metric)[np.triu_indices(len(z))]
    middle = np.median(listed) or np.median(listed[listed > 0])
    listed = np.sort(np.where(listed == 0, middle, listed))
    return np.linspace(listed[len(listed) * 5 // 100] / 2, 2 * listed[len(listed) * 95 // 100], size)


def fuse_bank(z):
    return [fm.Laplace(h / 2**0.5) for h in fuse_grid(z, "l1")] + [fm.Gaussian(h) for h in fuse_grid(z, "l2")]


def fuse(z, labels, kernels, lam, normalize=True, prior=None):
    """λ·FUSE under each labelling, and the posterior under the first."""
    n = min(labels[0].sum(), (~labels[0]).sum())
    prior = np.ones(len(kernels)) if prior is None else np.asarray(prior, float)
    prior = prior / prior.sum()
    exponents = lam * permuted_mmd2(z, labels, kernels)
    if normalize:
        grams = [gram(z, kernel) for kernel in kernels]
        exponents /= np.sqrt([[((k - np.diag(np.diag(k))) ** 2).sum() / (n * (n - 1))] for k in grams])
    fused = logsumexp(exponents, axis=0, b=prior[:, None])
    return fused, prior * np.exp(exponents[:, 0] - fused[0])


def design_labellings(in_x, strata, groups):
    """All that keep groups whole and each stratum's number of groups in x. The observed one is first."""
    ids, first = np.unique(groups, return_index=True)
    choices = [
        itertools.combinations(ids[strata[first] == s], in_x[first][strata[first] == s].sum())
        for s in np.unique(strata)
    ]
    labels = [np.isin(groups, sum(chosen, ())) for chosen in itertools.product(*choices)]
    return np.array(sorted(labels, key=lambda a: (a != in_x).any()))


def design_mmd2(k, labels):
    """|d - d0|² over all of a design's labellings, without the diagonal's bias and less its mean."""
    size, p = len(k), labels.mean(axis=0)
    k = k - np.diag(np.diag(k))
    sums = k.sum(axis=1)
    k = k - (sums[:, None] + sums) / (size - 2) + sums.sum() / ((size - 1) * (size - 2))
    np.fill_diagonal(k, 0)
    w = labels / labels.sum(axis=1, keepdims=True) - ~labels / (~labels).sum(axis=1, keepdims=True)
    values = mmd2_of_gram(k, labels) - 2 * w @ k @ (p / p.sum() - (1 - p) / (1 - p).sum())
    return values - values.mean()
