"""Checks `sample_weight=` against a test's other options."""

from typing import Any

from .._base.types import Floats
from .._units.flips import require_testable
from .._units.weights import read_weights, weight_pair

WEIGHTED_ADVICE = (
    "With weights every pair is visited. For less work use fewer rows, or for more machines executor=."
)


def refuse_with_weights(sample_weight: Any, is_asked: bool, option: str, reason: str, remedy: str) -> None:
    """Raise an error if there are weights and the option was asked for. `reason` follows "because"."""
    if is_asked and any(given is not None for given in weight_pair(sample_weight)):
        raise ValueError(f"{option} cannot be combined with weights, because {reason}. {remedy}")


def refuse_other_routes(sample_weight: Any, strata: Any, max_pairs: int | str | None, engine: str) -> None:
    """Refuse the options that have no weighted form. `max_pairs="auto"` stands for the full test."""
    refuse_with_weights(
        sample_weight,
        strata is not None,
        "strata= (--strata)",
        "it permutes rows within each stratum, and weighted rows cannot be permuted",
        "Test each stratum on its own, or scale the weights to give it the same share in both samples.",
    )
    refuse_with_weights(
        sample_weight,
        isinstance(max_pairs, int),
        "max_pairs= (--max-pairs)",
        "a budgeted test permutes rows, and weighted rows cannot be permuted",
        "Leave it out, or test a random part of the rows.",
    )
    reason = "it counts pairs and does not weigh them"
    refuse_with_weights(sample_weight, engine == "count", "engine='count'", reason, "Leave out engine.")


def checked_weights(
    sample_weight: Any, sizes: tuple[int, ...], groups: Any, names: tuple[str, str] = ("x", "y")
) -> Floats | None:
    """Return what `read_weights` does, unless a test would not keep its level with such weights."""
    if (weights := read_weights(sample_weight, sizes, names)) is not None:
        require_testable(weights, groups, sizes, names)
    return weights
