"""A drift detector for alibi-detect."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.checks import real_number, whole_number
from .._base.limits import MOST_RESAMPLES
from .._base.types import Rng
from .._kernels.built_in import Gaussian
from .._methods.driver import Options
from ._gaussian import MeanMMD, gaussian_bank
from ._host import importing

with importing("alibi_detect", "alibi-detect>=0.13"):
    from alibi_detect.cd.base import BaseMMDDrift

__all__ = ["MMDDrift"]


class MMDDrift(BaseMMDDrift):  # type: ignore[misc]
    """Stands in for ``alibi_detect.cd.MMDDrift``, with an exact level and no deep-learning back end.

    `predict` is alibi-detect's own. It reports drift when the p-value is strictly below `p_val`.

    Parameters
    ----------
    x_ref : array_like
        The reference rows, or whatever `preprocess_fn` takes.
    p_val : float
        The level.
    sigma : float or array_like, optional
        The Gaussian kernel's bandwidth, or several whose kernels are averaged. By default, the median
        distance within the reference and the batch pooled, over √2.
    n_permutations : int
    x_ref_preprocessed, preprocess_at_init, update_x_ref, preprocess_fn, input_shape, data_type
        As in alibi-detect.
    rng, device, engine, n_threads
        As for `flashmmd.mmd_fuse`.

    References
    ----------
    Gretton, Borgwardt, Rasch, Schölkopf and Smola, A Kernel Two-Sample Test, JMLR 2012.
    """

    def __init__(
        self,
        x_ref: Any,
        *,
        p_val: float = 0.05,
        x_ref_preprocessed: bool = False,
        preprocess_at_init: bool = True,
        update_x_ref: dict[str, int] | None = None,
        preprocess_fn: Callable[[Any], Any] | None = None,
        sigma: ArrayLike | None = None,
        n_permutations: int = 1000,
        input_shape: tuple[int, ...] | None = None,
        data_type: str | None = None,
        rng: Rng = None,
        device: str = "auto",
        engine: str = "auto",
        n_threads: int | None = None,
    ) -> None:
        if not 0 < real_number(p_val, "p_val") < 1:
            raise ValueError(f"p_val must lie strictly between 0 and 1 (0.05 means 5%), not {p_val}.")
        gaussian_bank(sigma)  # This checks it. Only plain values are kept, so that pickles last.
        self._bandwidths = None if sigma is None else np.ravel(sigma).tolist()
        self._rng, self._placement = rng, (device, engine, n_threads)
        super().__init__(
            x_ref,
            p_val=p_val,
            x_ref_preprocessed=x_ref_preprocessed,
            preprocess_at_init=preprocess_at_init,
            update_x_ref=update_x_ref,
            preprocess_fn=preprocess_fn,
            configure_kernel_from_x_ref=False,
            n_permutations=whole_number(n_permutations, "n_permutations", 1, MOST_RESAMPLES),
            input_shape=input_shape,
            data_type=data_type,
        )
        self.meta["backend"] = "flashmmd"

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Take the bandwidths out of the bank that version 1 of the pickles holds."""
        if (bank := state.pop("_bank", None)) is not None:
            state["_bandwidths"] = [k.bandwidth for k in bank.entries if isinstance(k, Gaussian)] or None
        self.__dict__.update(state)

    def score(self, x: Any) -> tuple[float, float, float]:
        """Return the p-value of the batch `x`, its unbiased MMD², and the MMD² above which it is drift."""
        # `predict` compares strictly, so a p-value that can only reach p_val deserves the warning too.
        alpha, (device, engine, n_threads) = self.p_val * (1 - 1e-12), self._placement
        fixed = {"permute": "auto", "n_resamples": self.n_permutations, "rng": self._rng, "progress": None}
        options = Options(alpha=alpha, device=device, engine=engine, n_threads=n_threads, **fixed)
        reference, batch = self.preprocess(x)
        outcome = MeanMMD.of(reference, batch, self._bandwidths, options)
        return outcome.pvalue, outcome.statistic, outcome.critical_value(self.p_val)
