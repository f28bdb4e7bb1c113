"""The default classifier is a multilayer perceptron on standardised columns.

Fine structure, as in Blobs, appears only after a long plateau, on which ordinary early stopping gives up.
So training stops early only if a validation set shows a clear signal that has already begun to fade.
"""

import copy
import warnings
from typing import Any

import numpy as np

from .._base.isolation import borrowing_globals
from .._base.types import Array, Ints
from .._engine.runtime import Runtime
from .estimators import after_standardising, draw_seed, sklearn_module, weighted_correlation
from .standardise import Standardiser

_LAYERS = (48, 48, 48)
_BATCH_ROWS = 128
_LEARNING_RATE = 5e-3
_FARTHEST = 20  # Inputs are clipped at this many standard deviations, as an outlier would stall Adam.
_TRIAL_ROUNDS = (25, 25, 50, 100, 200)  # These count the steps between looks at the validation rows.
_VALIDATION_PART = 5  # One row in this many sits out the trial rounds.
_CLEAR_SIGNAL = 2.5  # A signal of this many null deviations is unlikely to be chance.
_FADED = 0.9  # A signal has begun to fade once it falls below this share of its peak.
_ROUND_STEPS = 100  # A call to scikit-learn is slow, so each takes this many steps.
_LEAST_ROUNDS = 10  # Small samples need this many rounds to get past the plateau.
_LEAST_EPOCHS = 10  # Large samples are seen about this many times.


def train_perceptron(rows: Array, labels: Ints, rng: np.random.Generator, runtime: Runtime) -> Any:
    """Return a pipeline that is fitted to these rows, which are in random order."""
    standardiser = Standardiser.of(rows, per_column=True, farthest=_FARTHEST)
    inputs = standardiser(rows).astype(np.float32)
    settings = {"batch_size": _BATCH_ROWS, "learning_rate_init": _LEARNING_RATE, "shuffle": False}
    network = sklearn_module("neural_network").MLPClassifier(_LAYERS, random_state=draw_seed(rng), **settings)

    def advance(steps: int, samples: list[Ints]) -> None:
        # Each batch is half x and half y, whatever their sizes.
        drawn = np.column_stack([rng.choice(sample, steps * _BATCH_ROWS // 2) for sample in samples]).ravel()
        _partial_fit(network, inputs[drawn], labels[drawn])

    samples = [np.flatnonzero(labels == label) for label in (0, 1)]
    rounds = max(_LEAST_ROUNDS, _LEAST_EPOCHS * len(rows) // (_BATCH_ROWS * _ROUND_STEPS))
    aside = [max(1, len(sample) // _VALIDATION_PART) for sample in samples]
    validation = np.concatenate([sample[:size] for sample, size in zip(samples, aside, strict=True)])
    null_deviation = np.sqrt(1 / aside[0] + 1 / aside[1]) / 2
    signals, snapshots = [], []
    for steps in runtime.progress.track(_TRIAL_ROUNDS):
        advance(steps, [sample[size:] for sample, size in zip(samples, aside, strict=True)])
        chances = network.predict_proba(inputs[validation])[:, 1].astype(np.float64)
        signals.append(weighted_correlation(chances, labels[validation]) / null_deviation)
        snapshots.append(copy.deepcopy(network))
    if max(signals) >= _CLEAR_SIGNAL and signals[-1] < _FADED * max(signals):
        return after_standardising(standardiser, snapshots[np.argmax(signals)])
    for _ in runtime.progress.track(range(rounds)):
        advance(_ROUND_STEPS, samples)
    return after_standardising(standardiser, network)


def _partial_fit(network: Any, inputs: Array, labels: Ints) -> None:
    """Take the steps, and let Ctrl-C through, which scikit-learn would turn into a warning."""
    with borrowing_globals(), warnings.catch_warnings():
        warnings.filterwarnings("error", "Training interrupted")
        try:
            network.partial_fit(inputs, labels, classes=[0, 1])
        except UserWarning as warning:
            if isinstance(warning.__context__, KeyboardInterrupt):
                raise warning.__context__ from None
            raise
