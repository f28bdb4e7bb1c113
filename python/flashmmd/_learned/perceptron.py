"""The default classifier: a multilayer perceptron on standardised columns."""

import warnings
from typing import Any

import numpy as np

from .._engine.runtime import Runtime
from .._types import Array, Ints
from .estimators import after_standardising, draw_seed, sklearn_module
from .standardise import Standardiser

_LAYERS = (64, 64, 64)
_BATCH = 128
_ROUNDS = 40
_BATCHES_PER_ROUND = 40
_LEARNING_RATE = 3e-3
_FARTHEST = 20  # standard deviations; an outlier's gradient would stall Adam


def train_perceptron(rows: Array, labels: Ints, rng: np.random.Generator, runtime: Runtime) -> Any:
    standardiser = Standardiser.of(rows, per_column=True, farthest=_FARTHEST)
    inputs = standardiser(rows)
    network = sklearn_module("neural_network").MLPClassifier(
        _LAYERS,
        batch_size=_BATCH,
        learning_rate_init=_LEARNING_RATE,
        shuffle=False,
        random_state=draw_seed(rng),
    )
    samples = [np.flatnonzero(labels == label) for label in (0, 1)]
    runtime.progress.expect(_ROUNDS)
    for _ in range(_ROUNDS):
        # Each batch is half x and half y, whatever their sizes.
        drawn = np.column_stack(
            [rng.choice(own, _BATCHES_PER_ROUND * _BATCH // 2) for own in samples]
        ).ravel()
        with runtime.step(1):
            _partial_fit(network, inputs[drawn], labels[drawn])
    return after_standardising(standardiser, network)


def _partial_fit(network: Any, inputs: Array, labels: Ints) -> None:
    # scikit-learn turns Ctrl-C into a warning and carries on.
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Training interrupted")
        try:
            network.partial_fit(inputs, labels, classes=[0, 1])
        except UserWarning as warning:
            if isinstance(warning.__context__, KeyboardInterrupt):
                raise warning.__context__ from None
            raise
