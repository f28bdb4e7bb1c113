"""The kernel inception distance as a TorchMetrics metric."""

import statistics
from typing import Any

from .._kernels.built_in import Polynomial
from .._scores.kernel_score import kernel_score
from .._scores.score import Score
from ._host import importing

with importing("torchmetrics", "torchmetrics"):
    from torchmetrics.image import kid as host
    from torchmetrics.utilities.data import dim_zero_cat

import torch  # This comes second, as installing the host brings it.

__all__ = ["KernelInceptionDistance"]


class KernelInceptionDistance(host.KernelInceptionDistance):
    """TorchMetrics' metric of this name, computed as `flashmmd.kid` is: in tiles, and with float64 sums.

    Subsets are drawn from PyTorch's generator as the original draws them, so the same `torch.manual_seed`
    gives the same figures.

    Parameters
    ----------
    feature : int, str or torch.nn.Module
        A layer of Inception-v3, which needs torch-fidelity, or a module that maps images to rows.
    subsets : int or None
        `compute` returns the mean and the deviation over this many subsets. With None it uses all rows at
        once, and returns the value and its standard error.
    *args, **kwargs
        As for the original: `subset_size`, `degree`, `gamma`, `coef`, `reset_real_features`, `normalize`,
        and the options of every metric.

    References
    ----------
    Bińkowski, Sutherland, Arbel and Gretton, Demystifying MMD GANs, ICLR 2018.
    """

    def __init__(
        self,
        feature: str | int | torch.nn.Module = 2048,
        subsets: int | None = 100,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        super().__init__(feature, 1 if subsets is None else subsets, *args, **kwargs)
        self._uses_all_rows = subsets is None

    def compute(self) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the mean and deviation over subsets or, without them, the value and its standard error."""
        real, fake = self._rows(self.real_features, True), self._rows(self.fake_features, False)
        if self._uses_all_rows:
            score = self._score(real, fake)
            figures = score.value, score.standard_error
        else:
            values = [self._score(self._subset(real), self._subset(fake)).value for _ in range(self.subsets)]
            figures = statistics.fmean(values), statistics.pstdev(values)
        dtype = torch.promote_types(real.dtype, torch.float32)
        value, spread = (torch.tensor(figure, dtype=dtype, device=real.device) for figure in figures)
        return value, spread

    def _rows(self, state: list[torch.Tensor], real: bool) -> torch.Tensor:
        rows = dim_zero_cat(state) if len(state) else torch.empty(0)
        if len(rows) < (2 if self._uses_all_rows else self.subset_size):
            need = "two are needed." if self._uses_all_rows else f"subset_size is {self.subset_size:,}."
            remedy = "" if self._uses_all_rows else ", lower subset_size, or pass subsets=None"
            raise ValueError(
                f"There are {len(rows):,} {'real' if real else 'fake'} images, but {need} "
                f"Add more with update(imgs, real={real}){remedy}."
            )
        return rows

    def _subset(self, rows: torch.Tensor) -> torch.Tensor:
        return rows[torch.randperm(len(rows))[: self.subset_size]]

    def _score(self, real: torch.Tensor, fake: torch.Tensor) -> Score:
        """Return what `kid` would, for a kernel whose constants may be changed."""
        kernel, threads = Polynomial(self.degree, self.gamma, self.coef), torch.get_num_threads()
        placement = {"progress": False, "device": "auto", "n_threads": threads, "executor": None}
        return kernel_score("KID", real, fake, kernel, self._uses_all_rows, placement)
