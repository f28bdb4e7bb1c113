"""The deep kernel's networks, and the PyTorch settings under which they run."""

import contextlib
import copy
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.extras import require
from .._base.isolation import seeded_globals, with_gradients
from .._base.types import Array
from .._engine.runtime import Runtime
from .._features.maps import module_input
from .standardise import Scaling, is_image

_LEAST_WIDTH = 50  # Dense layers are three times as wide as a row, but at least this wide.
_MOST_WIDTH = 300  # This bounds their cost on wide rows.
_FIRST_CHANNELS = 16  # Each later convolution doubles the channels.
_MOST_CHANNELS = 128  # This bounds their cost on large images.
_LAST_SIDE = 4  # Convolutions halve an image until no side is longer than this.
_IMAGE_FEATURES = 100  # A dense layer then makes this many features.


def import_torch() -> Any:
    return require("torch", "torch", "mmd_deep")


def _device(requested: str) -> Any:
    torch = import_torch()
    if requested == "cpu" or (requested == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    index = requested.partition(":")[2]
    if not torch.cuda.is_available() or int(index or 0) >= torch.cuda.device_count():
        raise RuntimeError(
            f"device={requested!r}, but PyTorch finds no such GPU. Install a CUDA build of PyTorch, or pass "
            "device='cpu'."
        )
    return torch.device("cuda", int(index) if index else torch.cuda.current_device())


@contextlib.contextmanager
def torch_session(seed: int, runtime: Runtime) -> Iterator[Any]:
    """Yield the device, with generators seeded and gradients on, and restore all settings afterwards."""
    torch, device = import_torch(), _device(runtime.device)
    if device.type == "cuda":
        torch.cuda.init()  # This creates the generators that are seeded next.
    with seeded_globals(seed), with_gradients(), contextlib.ExitStack() as stack:
        # Setting the count, even to its present value, fixes it for MKL and for threads that start later.
        if (threads := torch.get_num_threads()) != runtime.threads:
            stack.callback(torch.set_num_threads, threads)
            torch.set_num_threads(runtime.threads)
        yield device


def _dense(columns: int) -> Any:
    nn, width = import_torch().nn, min(max(3 * columns, _LEAST_WIDTH), _MOST_WIDTH)
    layers = [nn.Flatten()]
    for inputs in (columns, width, width):
        layers += [nn.Linear(inputs, width), nn.Softplus()]
    return nn.Sequential(*layers, nn.Linear(width, width))


def _convolutional(channels: int, height: int, width: int) -> Any:
    nn, outputs, layers = import_torch().nn, _FIRST_CHANNELS, list[Any]()
    while not layers or max(height, width) > _LAST_SIDE:
        layers += [nn.Conv2d(channels, outputs, 3, stride=2, padding=1), nn.LeakyReLU(0.2)]
        channels, outputs = outputs, min(2 * outputs, _MOST_CHANNELS)
        height, width = (height + 1) // 2, (width + 1) // 2
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(channels * height * width, _IMAGE_FEATURES))


@dataclass(frozen=True)
class Encoder:
    """Holds a network, and brings rows into the scale and shape that it takes."""

    module: Any
    scaling: Scaling | None
    shape: tuple[int, ...]  # This is the shape of one row.
    channels_last: bool = False

    @classmethod
    def of(cls, network: Any, rescale: bool, fitted: Scaling, shape: tuple[int, ...]) -> "Encoder":
        """Wrap a copy of `network`, or a new default network."""
        scaling = fitted if rescale else None
        if network is not None:
            return cls(copy.deepcopy(network), scaling, shape)
        if not is_image(shape):
            return cls(_dense(math.prod(shape)).float(), scaling, shape)
        shape = (1, *shape)[-3:]
        channels_last = shape[2] < shape[0]
        module = _convolutional(*((shape[2], *shape[:2]) if channels_last else shape))
        return cls(module.float(), scaling, shape, channels_last)

    def __call__(self, rows: Array, device: Any) -> Any:
        """Return a float32 tensor with a flat row of features for each row."""
        if self.scaling is not None:
            rows = self.scaling(rows)
        # A module may work in place, so it gets a copy.
        batch = module_input(self.module, np.array(rows)).to(device).reshape(-1, *self.shape)
        features = self.module(batch.permute(0, 3, 1, 2).contiguous() if self.channels_last else batch)
        if not isinstance(features, import_torch().Tensor):
            raise TypeError(
                f"network must return a tensor, not {type(features).__name__}. Wrap it in a module that "
                "picks out the features."
            )
        if features.shape[:1] != (len(rows),) or not features.numel():
            raise ValueError(
                f"network turned {len(rows)} rows into shape {tuple(features.shape)}. It must return one "
                "row of features for each."
            )
        return features.reshape(len(rows), -1).float()

    def evaluate(self, rows: Array, batch_rows: int, device: Any, runtime: Runtime) -> Array:
        """Return the features in evaluation mode, as an array."""
        self.module.eval()
        # The batches are of even size, as a single row would upset a module that squeezes its output.
        batches = runtime.progress.track(np.array_split(rows, max(1, len(rows) // batch_rows)))
        with import_torch().no_grad():
            features: Array = np.concatenate([self(batch, device).cpu().numpy() for batch in batches])
        if not np.isfinite(features).all():
            raise RuntimeError(
                "The network returned NaN or infinity, so there is no p-value. Check its weights and the "
                "range of inputs that it takes, or use a smaller learning_rate."
            )
        return features
