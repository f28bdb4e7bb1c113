"""The one path by which pickles name this package's inner classes, so that those can move freely.

Programs have no need to import it. A class that a result holds belongs in `_CLASSES`, and its name and
attributes are then part of the stored format.
"""

import sys
import types
from typing import Any

from ._base.seed import Seed
from ._base.sparse import SparseColumn, SparseRows
from ._compare.result import CompareResult
from ._compare.rows import PooledRows
from ._compare.whitening import WhitenedSpace
from ._compare.witnesses import Witness
from ._explain.critic import CriticResult
from ._explain.effect import EffectSize, ToleranceResult
from ._explain.law import SamplingLaw
from ._learned.ard import FittedArd
from ._learned.automl import FittedRegressor
from ._learned.bandwidth import FittedBandwidth
from ._learned.classifier import FittedClassifier
from ._learned.deep import FittedDeep
from ._learned.held_out import LearnedResult
from ._learned.location_features import MeanEmbedding, SmoothCharacteristic
from ._learned.locations import FittedPoints
from ._learned.networks import Encoder
from ._learned.split import TrainingRows
from ._learned.standardise import Scaling, Standardiser
from ._methods.power import PowerEstimate
from ._report.findings import ColumnFinding, Evidence, PairFinding, Separation, ViewFinding
from ._scores.score import Score
from ._tables.encoding import Encoding, _Category, _Value
from ._tables.table import Column, Table
from .integrations._batch_results import BatchResults

_CLASSES = (
    *(BatchResults, CriticResult, PowerEstimate, Score, Seed),
    *(SparseColumn, SparseRows),
    *(EffectSize, SamplingLaw, ToleranceResult),
    *(CompareResult, ColumnFinding, Evidence, PairFinding, Separation, ViewFinding),
    *(PooledRows, WhitenedSpace, Witness, Column, Table, Encoding, _Category, _Value),
    *(LearnedResult, FittedArd, FittedBandwidth, FittedClassifier, FittedDeep, FittedPoints, FittedRegressor),
    *(Encoder, MeanEmbedding, Scaling, SmoothCharacteristic, Standardiser, TrainingRows),
)

# Version 1 of the pickles names classes and functions by the private modules that they were in.
_VERSION_1_MODULES = {
    "": "_bank _distances _kernels _labels _own_kernels _power _result _seed",
    "_compare": "embedded findings result rows run whitening witnesses",
    "_explain": "critic effect_result law",
    "_large": "agg_inc ctt feature_tests",
    "_learned": "ard automl bandwidth classifier deep kernel_scaling location_features locations networks "
    "standardise training_rows",
    "_methods": "agg aggregation distance energy fuse heller single",
    "_scores": "score",
    "_tables": "encoding table",
    "integrations": "_multiplicity",
}
# Each class here took over from those that version 1 names.
_VERSION_1_NAMES = {
    "CompareResult": "EmbeddedResult",
    "TestResult": "ActtResult AggIncResult AggResult BinnedFeatureResult CttResult FeatureResult FuseResult "
    "HellerResult KernelTestResult",
    "LearnedResult": "ArdResult AutoMLResult BandwidthResult ClassifierResult DeepKernelResult "
    "FrequencyResult LocationResult",
    "FittedArd": "_FittedArd",
    "FittedBandwidth": "_FittedBandwidth",
    "FittedClassifier": "_Classifier",
    "FittedDeep": "_FittedDeep",
    "FittedPoints": "_Probes",
    "FittedRegressor": "_Witness",
    "Score": "SubsetScore",
}
# Version 1 of `MMDDrift` holds these. They open as plain namespaces, from which it takes its bandwidths.
_VERSION_1_BANK = ("Bank", "Grid", "_Family", "median_grid")


def _install(public: dict[str, Any]) -> None:
    """Give `public` and `_CLASSES` their lasting paths, and let version 1's paths lead to them."""
    for module, things in ((__package__, public.values()), (__name__, _CLASSES)):
        for thing in things:
            thing.__module__ = module
    current = public | {cls.__name__: cls for cls in _CLASSES}
    known = current | {old: current[new] for new, names in _VERSION_1_NAMES.items() for old in names.split()}
    known |= dict.fromkeys(_VERSION_1_BANK, types.SimpleNamespace)

    def find(name: str) -> Any:
        if name not in known:
            raise AttributeError(f"flashmmd has no {name!r} here.")
        return known[name]

    for folder, files in _VERSION_1_MODULES.items():
        for file in ["", *files.split()]:
            if (path := ".".join(filter(None, ("flashmmd", folder, file)))) != "flashmmd":
                vars(sys.modules.setdefault(path, types.ModuleType(path)))["__getattr__"] = find
