"""Running the caller's code repeatably, and leaving their generators and modules as they were."""

import contextlib
import random
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._turns import own_turn


@contextlib.contextmanager
def seeded_globals(seed: int) -> Iterator[None]:
    """The global generators of Python, NumPy and PyTorch, which the caller's code may draw from."""
    with own_turn(), contextlib.ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        if (torch := sys.modules.get("torch")) is not None:
            on_gpus = torch.cuda.default_generators if torch.cuda.is_initialized() else ()
            for generator in (torch.default_generator, *on_gpus):
                stack.callback(generator.set_state, generator.get_state())
                generator.manual_seed(seed)
        yield


@contextlib.contextmanager
def evaluating(module: Any) -> Iterator[None]:
    """No gradients, and `module`, unless None, in evaluation mode. Each layer gets its own flag back."""
    with contextlib.ExitStack() as stack:
        if (torch := sys.modules.get("torch")) is not None:
            stack.enter_context(torch.no_grad())
        if module is not None:
            for layer in module.modules():
                stack.callback(setattr, layer, "training", layer.training)
            # Some layers do more in train() than set the flag, such as parting merged weights.
            stack.callback(module.train, module.training)
            module.eval()
        yield


@contextlib.contextmanager
def with_gradients() -> Iterator[None]:
    """Even where the test is called under `no_grad` or `inference_mode`."""
    with contextlib.ExitStack() as stack:
        if (torch := sys.modules.get("torch")) is not None:
            stack.enter_context(torch.inference_mode(False))
            stack.enter_context(torch.enable_grad())
        yield
