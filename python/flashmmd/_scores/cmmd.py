"""The CLIP maximum mean discrepancy."""

from typing import Any

from numpy.typing import ArrayLike

from .._kernels.built_in import Gaussian
from .._rows.samples import Samples
from .kernel_score import kernel_score
from .score import Score


def cmmd(
    x: ArrayLike,
    y: ArrayLike,
    *,
    standard_error: bool = True,
    progress: bool | None = None,
    device: str = "auto",
    n_threads: int | None = None,
    executor: Any = None,
) -> Score:
    """Return CMMD, which is 1000 times the biased MMD² for `Gaussian(10)` on unit-length embeddings.

    Every row is scaled to unit length first, so raw and normalised embeddings give the same value. The bias
    is positive, and at most 10/m + 10/n for samples of m and n rows.

    Parameters
    ----------
    x, y : array_like
        Embeddings, one row per image. The sample sizes may differ.
    standard_error : bool
        Whether to estimate it.
    progress, device, n_threads, executor
        As for `mmd_fuse`. An executor computes the value only, so pass `standard_error=False` with it.

    Returns
    -------
    Score
        With `value`, which `float()` also gives, and `standard_error`.

    References
    ----------
    Jayasumana, Ramalingam, Veit, Glasner, Chakrabarti and Kumar, Rethinking FID: Towards a Better Evaluation
    Metric for Image Generation, CVPR 2024.
    """
    first, second = Samples.of_two(x, y).unit_length().parts.values()
    placement = {"progress": progress, "device": device, "n_threads": n_threads, "executor": executor}
    return kernel_score(
        "CMMD", first, second, Gaussian(10), standard_error, placement, 1000.0, unbiased=False
    )
