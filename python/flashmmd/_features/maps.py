"""Treats callables, PyTorch modules and scikit-learn transformers as one kind of map."""

import copy
import functools
import inspect
import itertools
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.extras import is_instance
from .._base.isolation import LEGACY_SEEDS, seeded_clone, with_gradients


@dataclass(frozen=True)
class FeatureMap:
    function: Callable[[Any], Any]

    @property
    def module(self) -> Any:
        """The PyTorch module that the function is, or is a method of, or None."""
        function = self.function.func if isinstance(self.function, functools.partial) else self.function
        owners = (function, getattr(function, "__self__", None))
        return next((owner for owner in owners if _is_module(owner)), None)

    def __call__(self, batch: Any) -> Any:
        module = self.module
        return self.function(batch if module is None else module_input(module, batch))


def _is_module(value: Any) -> bool:
    return is_instance(value, "torch.nn", "Module")


def _is_estimator(value: Any) -> bool:
    return is_instance(value, "sklearn.base", "BaseEstimator")


def _is_sentence_encoder(value: Any) -> bool:
    """Return whether only its `encode` is of use, as its `fit` needs labels and its `forward` tokens."""
    return is_instance(value, "sentence_transformers", "SentenceTransformer")


def module_input(module: Any, batch: Any) -> Any:
    """Return numbers as a tensor of the module's device and type, and anything else as it is."""
    torch = sys.modules["torch"]
    if isinstance(batch, dict):
        return {key: module_input(module, column) for key, column in batch.items()}
    if not torch.is_tensor(batch):
        if not hasattr(batch, "__array__") or (array := np.asarray(batch)).dtype.kind not in "biuf":
            return batch
        if array.dtype.itemsize > 1:  # PyTorch has little use for wide unsigned types or long doubles.
            float_type = np.float32 if array.itemsize <= 4 else np.float64
            array = array.astype(float_type if array.dtype.kind == "f" else np.int64)
        batch = torch.from_numpy(np.require(array, requirements=["C", "W"]))
    state = list(itertools.chain(module.parameters(), module.buffers()))
    device = state[0].device if state else batch.device
    if batch.is_complex():
        return batch.to(device)
    looks_up = any(is_instance(layer, "torch.nn", "Embedding", "EmbeddingBag") for layer in module.modules())
    if looks_up and not batch.is_floating_point() and batch.dtype not in (torch.uint8, torch.bool):
        return batch.to(device, torch.int64)
    floats = (tensor.dtype for tensor in (*state, batch) if tensor.is_floating_point())
    return batch.to(device, next(floats, torch.get_default_dtype()))


def _is_fitted(estimator: Any) -> bool:
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    if is_instance(estimator, "sklearn.pipeline", "Pipeline"):  # Its own check reads only the last step.
        return all(_is_fitted(step) for _, step in estimator.steps if _is_estimator(step))
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        return False
    return True


def needs_fitting(features: Any) -> bool:
    if _is_estimator(features):
        return not _is_fitted(features)
    return callable(getattr(features, "fit", None)) and not _is_sentence_encoder(features)


def can_map_new_rows(features: Any) -> bool:
    return callable(features) or hasattr(features, "transform")


def check_features(features: Any) -> None:
    if isinstance(features, type):
        raise TypeError(f"features is a class. Pass an instance: {features.__name__}().")
    if not can_map_new_rows(features) and not hasattr(features, "fit_transform"):
        raise TypeError(
            "features must be a function of a batch of rows, a PyTorch module or a scikit-learn transformer, "
            f"not {type(features).__name__}. To choose columns, select them from x and y."
        )
    if needs_fitting(features):
        try:
            inspect.signature(features.fit).bind("rows")
        except TypeError:
            raise TypeError(
                f"{type(features).__name__}.fit needs more than the rows, but features are fitted without "
                "labels. To learn from the labels, use a test that splits the rows, such as c2st. To use "
                "a trained model as it is, pass its method, such as features=model.predict."
            ) from None
        except ValueError:  # Compiled code has no known signature.
            pass


def as_map(features: Any) -> FeatureMap:
    """Return the map of something that needs no more fitting."""
    if _is_sentence_encoder(features):
        return FeatureMap(features.encode)
    # A module's `transform` is often its preprocessing.
    is_transformer = hasattr(features, "transform") and not _is_module(features)
    if is_transformer and (hasattr(features, "fit") or not callable(features)):
        return FeatureMap(features.transform)
    return FeatureMap(features)


def seeded_copy(features: Any, generator: np.random.Generator) -> Any:
    if not _is_estimator(features):
        with with_gradients():
            return copy.deepcopy(features)
    return seeded_clone(features, lambda: int(generator.integers(LEGACY_SEEDS)))


def fitted_copy(features: Any, generator: np.random.Generator, rows: Callable[[], Any]) -> Any:
    """Return a fitted copy. `rows` is called where gradients are on, so its tensors can be trained on."""
    features = seeded_copy(features, generator)
    with with_gradients():
        if _is_module(features):
            features.train()
        FeatureMap(features.fit)(rows())
    return features
