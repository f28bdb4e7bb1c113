"""Kernel two-sample tests with exact p-values. Only the names listed here are public."""

from . import datasets
from ._compare.run import compare
from ._config import __version__, show_config
from ._explain.critic import mmd_critic
from ._explain.effect import effect_size
from ._explain.witness import witness
from ._kernels import (
    IMQ,
    Energy,
    Gaussian,
    Laplace,
    Linear,
    Matern,
    Polynomial,
    Precomputed,
    RationalQuadratic,
)
from ._labels import LabelPlan
from ._learned.classifier import c2st
from ._methods.agg import mmd_agg
from ._methods.estimates import mmd2, permuted_mmd2
from ._methods.fuse import mmd_fuse
from ._methods.single import mmd_test
from ._power import power
from ._result import TestResult

__all__ = [
    "IMQ",
    "Energy",
    "Gaussian",
    "LabelPlan",
    "Laplace",
    "Linear",
    "Matern",
    "Polynomial",
    "Precomputed",
    "RationalQuadratic",
    "TestResult",
    "__version__",
    "c2st",
    "compare",
    "datasets",
    "effect_size",
    "mmd2",
    "mmd_agg",
    "mmd_critic",
    "mmd_fuse",
    "mmd_test",
    "permuted_mmd2",
    "power",
    "show_config",
    "witness",
]
