"""MMD-D puts a kernel on the features of a network, and trains both for power."""

import copy
import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.checks import flag
from .._base.seed import Stream
from .._base.types import Array, Floats, Rng
from .._engine.runtime import Runtime
from .._methods.driver import Options
from .._rows.samples import Samples
from .._units.permutations import Permutations
from .._units.refusals import SPLITS_ROWS, refusing
from .bandwidth import gaussian_test, starting_bandwidth
from .criterion import criterion_and_gradient, membership
from .held_out import LearnedResult, train_and_test
from .networks import Encoder, import_torch, torch_session
from .standardise import Scaling
from .training import LARGEST_LOG_CHANGE, LARGEST_LOG_STEP, LEAST_EXPONENT, Schedule

_ROW_WIDENING = 2.0  # The rows' kernel starts wide, so that the network supplies most of the narrowness.
_FEATURE_WIDENING = 1.15  # The product of the two kernels then starts near the best plain Gaussian.
_STARTING_LOGIT = -2.0  # Epsilon starts near 0.12.
_CENTRE_ROWS = 16  # This many rows place a batch's centre well enough.
_SCALAR_SPEED = 10.0  # The three scalars must move by whole units in the steps that the weights need.
_LARGEST_FEATURE = 1e4  # Beyond this many bandwidths, float32 distances are all rounding.


@dataclass(frozen=True)
class FittedDeep:
    encoder: Encoder  # It is kept on the CPU.
    scaling: Scaling
    feature_bandwidth: float
    row_bandwidth: float
    epsilon: float
    batch_rows: int
    curve: Floats

    def test(self, x: Array, y: Array, permutations: Permutations, runtime: Runtime) -> dict[str, Any]:
        pooled, order = np.concatenate([x, y]), permutations.order
        with torch_session(permutations.seed.key(Stream.FEATURES), runtime) as device:
            # A module may change its own state when it is called, so a copy runs.
            encoder = replace(self.encoder, module=copy.deepcopy(self.encoder.module).to(device))
            # Batches of shuffled rows are label-blind, even if a row's features depend on its batch.
            features = encoder.evaluate(pooled[order], self.batch_rows, device, runtime)
        features = features[np.argsort(order)] * np.float32(self.row_bandwidth / self.feature_bandwidth)
        rows = self.scaling(pooled)
        # A product of Gaussians is a Gaussian on the joined columns.
        joint = (1 - self.epsilon, Samples.of_pooled(np.hstack([features, rows])), self.row_bandwidth)
        plain = (self.epsilon, Samples.of_pooled(rows), self.row_bandwidth)
        return gaussian_test([joint, plain], permutations, runtime) | {"training_curve": self.curve}


def _gaussian(rows: Any) -> Any:
    """Return the matrix of Gaussian(1), with 0 on its diagonal."""
    torch = import_torch()
    half_norms = (rows * rows).sum(dim=1, keepdim=True) / 2
    ones = torch.ones_like(half_norms)
    exponents = torch.cat([rows, -half_norms, ones], dim=1) @ torch.cat([rows, ones, -half_norms], dim=1).T
    return exponents.clamp_(LEAST_EXPONENT, 0).exp_().fill_diagonal_(0)


def deep_criterion(features: Any, rows: Any, epsilon: float, m: int) -> tuple[float, tuple[Any, Any, Any]]:
    """Return the criterion, and its gradients in the features, rows and epsilon. Both bandwidths are 1.

    The gradients are written out, as automatic differentiation makes several more passes over the matrices.
    """
    torch, sides = import_torch(), rows.new_tensor(membership(m, len(rows) - m))
    plain = _gaussian(rows)
    joint = torch.threshold_(_gaussian(features).mul_(plain), math.exp(LEAST_EXPONENT), 0)
    plain_sums, joint_sums = sides @ plain, sides @ joint
    sums = (1 - epsilon) * joint_sums + epsilon * plain_sums
    criterion, gradient = criterion_and_gradient(sums.cpu().double().numpy(), m)
    of_sums = rows.new_tensor(gradient)
    of_pairs = torch.cat([of_sums, sides]).T @ torch.cat([sides, of_sums])
    joint.mul_(of_pairs).mul_(1 - epsilon)
    plain.mul_(of_pairs).mul_(epsilon).add_(joint)
    of_features = joint @ features - joint.sum(dim=1, keepdim=True) * features
    of_rows = plain @ rows - plain.sum(dim=1, keepdim=True) * rows
    return criterion, (of_features, of_rows, (of_sums * (plain_sums - joint_sums)).sum())


def _train(
    make_encoder: Any, schedule: Schedule, x: Array, y: Array, rng: np.random.Generator, runtime: Runtime
) -> FittedDeep:
    torch, scaling, batch_rows = import_torch(), Scaling.of(x, y), 2 * schedule.batch_size
    with torch_session(int(rng.integers(1 << 63)), runtime) as device:
        encoder = make_encoder(scaling, x.shape[1:])
        encoder.module.to(device)
        first_features = partial(encoder.evaluate, batch_rows=batch_rows, device=device, runtime=runtime)
        feature_start = _FEATURE_WIDENING * starting_bandwidth(x, y, first_features, runtime)
        row_start = _ROW_WIDENING * starting_bandwidth(x, y, scaling, runtime)
        # These are the changes in the two log bandwidths and in the logit of epsilon.
        changes = torch.zeros(3, dtype=torch.float32, device=device, requires_grad=True)
        weights = [each for each in encoder.module.parameters() if each.requires_grad]
        groups = [{"params": weights}, {"params": [changes], "lr": _SCALAR_SPEED * schedule.learning_rate}]
        optimizer, curve = torch.optim.Adam(groups, lr=schedule.learning_rate, maximize=True), []
        encoder.module.train()
        for step, (batch, m) in enumerate(schedule.batches(x, y, rng, runtime), 1):
            features = encoder(batch, device)
            # Centred features lose fewer digits when their distances are taken.
            centre = features.detach()[:: max(1, len(batch) // _CENTRE_ROWS)].median(dim=0).values
            features = (features - centre) / (feature_start * changes[0].exp())
            rows = torch.from_numpy(scaling(batch)).to(device) / (row_start * changes[1].exp())
            epsilon = torch.sigmoid(_STARTING_LOGIT + changes[2])
            if not (features.isfinite().all() and features.abs().amax(dim=1).median() < _LARGEST_FEATURE):
                raise schedule.divergence(step)
            criterion, gradients = deep_criterion(features.detach(), rows.detach(), epsilon.item(), m)
            optimizer.zero_grad()
            torch.autograd.backward((features, rows, epsilon), gradients)
            before = changes.detach().clone()
            optimizer.step()
            has_jumped = ((changes - before).abs() > LARGEST_LOG_STEP).any()
            if has_jumped or not (changes[:2].abs() < LARGEST_LOG_CHANGE).all():
                raise schedule.divergence(step)
            curve.append(criterion)
        optimizer.zero_grad()
        encoder.module.eval().cpu()
        last_epsilon = torch.sigmoid(_STARTING_LOGIT + changes[2]).item()
        feature_change, row_change, _ = changes.tolist()
    bandwidths = feature_start * math.exp(feature_change), row_start * math.exp(row_change)
    return FittedDeep(encoder, scaling, *bandwidths, last_epsilon, batch_rows, np.array(curve))


@refusing(SPLITS_ROWS)
def mmd_deep(
    x: ArrayLike,
    y: ArrayLike,
    network: Any = None,
    *,
    rescale: bool = True,
    train_size: float = 0.5,
    n_steps: int = 500,
    batch_size: int = 128,
    learning_rate: float = 2e-4,
    permute: str = "auto",
    n_resamples: int = 2000,
    alpha: float = 0.05,
    rng: Rng = None,
    progress: bool | None = None,
    device: str = "auto",
    engine: str = "auto",
    n_threads: int | None = None,
) -> LearnedResult:
    """MMD-D: train a deep kernel on some rows, and test on the rest. It needs PyTorch.

    The kernel is ``((1 - eps) * g(phi(a), phi(b)) + eps) * q(a, b)``, for a network phi and Gaussian kernels
    g and q. The network, both bandwidths and eps are trained to maximise the power criterion.

    Parameters
    ----------
    x, y : array_like
        The samples, one row per observation. Rows with two or three axes are images, whose channels are on
        the first or the last axis, whichever is shorter.
    network : torch.nn.Module, optional
        Maps a batch of rows, in their own shape, to a tensor of features. A copy is trained. The default is
        convolutional for images, and otherwise dense.
    rescale : bool
        Whether the network gets rows that are centred and scaled, as for `mmd_ard`. Pass False to a
        pretrained network that expects them as they are.
    train_size : float
        As for `mmd_split`.
    n_steps, batch_size
        As for `mmd_ard`.
    learning_rate : float
        Adam's learning rate for the network.
    permute, n_resamples, alpha, rng, progress, device, engine, n_threads
        As for `mmd_fuse`. `device` and `n_threads` also apply to PyTorch.

    Returns
    -------
    TestResult
        `statistic` is the unbiased MMD² of the held-out rows. It also has the trained `network`,
        `training_curve`, `train_rows` and ``retest(x, y)``.

    Raises
    ------
    RuntimeError
        If training diverges.

    References
    ----------
    Liu, Xu, Lu, Zhang, Gretton and Sutherland, Learning Deep Kernels for Non-Parametric Two-Sample Tests,
    ICML 2020.
    """
    options, torch = Options.among(locals()), import_torch()
    if network is not None and not isinstance(network, torch.nn.Module):
        raise TypeError(f"network must be an instance of torch.nn.Module, or None, not {network!r}.")
    make_encoder = partial(Encoder.of, network, flag(rescale, "rescale"))
    train = partial(_train, make_encoder, Schedule(n_steps, batch_size, learning_rate))
    return train_and_test("MMD-D", x, y, train, train_size, options)
