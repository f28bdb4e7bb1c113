"""Tests of features that are fitted on the tested rows, or that depend on the rest of the batch."""

from functools import partial

import numpy as np

import flashmmd as fm


def _fitted_pca(x, y, **options):
    from sklearn.decomposition import PCA

    return fm.mmd_fuse(x, y, features=PCA(1, whiten=True), **options)


def _with_batch_summary(batch):
    """Applied to each sample in turn, either of the added columns would give the labels away."""
    running_mean = np.cumsum(batch[:, 0]) / np.arange(1, len(batch) + 1)
    return np.column_stack([batch - batch.mean(axis=0), running_mean, np.full(len(batch), batch.mean())])


TESTS = {
    "mmd_fuse, fitted PCA": partial(_fitted_pca, n_resamples=499),
    "mmd_fuse, batch-dependent map": partial(fm.mmd_fuse, features=_with_batch_summary, n_resamples=499),
}
