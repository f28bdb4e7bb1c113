"""Kernel two-sample tests with exact p-values. Only the names listed here are public."""

from . import datasets, stored
from ._base.config import __version__, show_config
from ._base.remarks import FlashmmdWarning
from ._compare.run import compare
from ._explain.critic import mmd_critic
from ._explain.effect import effect_size
from ._explain.witness import witness
from ._generative.copying import copying_test
from ._generative.relative import relative_test
from ._groups.run import compare_groups
from ._kernels.built_in import (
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
from ._kernels.own import BlockKernel, DistanceKernel
from ._learned.ard import mmd_ard
from ._learned.automl import automl_test
from ._learned.bandwidth import mmd_optimized, mmd_split
from ._learned.classifier import c2st
from ._learned.deep import mmd_deep
from ._learned.locations import me_test, scf_test
from ._methods.agg import mmd_agg
from ._methods.agg_inc import mmd_agg_inc
from ._methods.ctt import actt, ctt
from ._methods.distance import distance_test
from ._methods.energy import energy_test
from ._methods.feature_tests import nystrom_test, rff_test
from ._methods.fuse import mmd_fuse
from ._methods.heller import heller_test
from ._methods.mmd2 import mmd2, permuted_mmd2
from ._methods.power import power
from ._methods.single import mmd_test
from ._monitor.monitor import Monitor
from ._scores.cmmd import cmmd
from ._scores.fid import fid, fid_moments
from ._scores.kid import kid
from ._stats.result import TestResult
from ._units.label_plan import LabelPlan

__all__ = [
    "IMQ",
    "BlockKernel",
    "DistanceKernel",
    "Energy",
    "FlashmmdWarning",
    "Gaussian",
    "LabelPlan",
    "Laplace",
    "Linear",
    "Matern",
    "Monitor",
    "Polynomial",
    "Precomputed",
    "RationalQuadratic",
    "TestResult",
    "__version__",
    "actt",
    "automl_test",
    "c2st",
    "cmmd",
    "compare",
    "compare_groups",
    "copying_test",
    "ctt",
    "datasets",
    "distance_test",
    "effect_size",
    "energy_test",
    "fid",
    "fid_moments",
    "heller_test",
    "kid",
    "me_test",
    "mmd2",
    "mmd_agg",
    "mmd_agg_inc",
    "mmd_ard",
    "mmd_critic",
    "mmd_deep",
    "mmd_fuse",
    "mmd_optimized",
    "mmd_split",
    "mmd_test",
    "nystrom_test",
    "permuted_mmd2",
    "power",
    "relative_test",
    "rff_test",
    "scf_test",
    "show_config",
    "witness",
]

stored._install({name: globals()[name] for name in __all__ if callable(globals()[name])})
