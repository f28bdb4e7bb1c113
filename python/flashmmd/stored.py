"""The one path by which pickles name this package's inner classes, so that those can move freely.

Programs have no need to import it. A class that a result holds belongs in `_CLASSES`, and its name and
attributes are then part of the stored format.
"""

import sys
import types
from typing import Any

from ._base.seed import Seed
from ._compare.result import CompareResult
from ._compare.rows import PooledRows
from ._compare.whitening import WhitenedSpace
from ._compare.witnesses import Witness
from ._explain.critic import CriticResult
from ._explain.effect_result import EffectSize, ToleranceResult
from ._explain.law import SamplingLaw
from ._learned.ard import ArdResult, _FittedArd
from ._learned.automl import AutoMLResult, _Witness
from ._learned.bandwidth import BandwidthResult, _FittedBandwidth
from ._learned.classifier import ClassifierResult, _Classifier
from ._learned.deep import DeepKernelResult, _FittedDeep
from ._learned.kernel_scaling import Scaling
from ._learned.location_features import MeanEmbedding, SmoothCharacteristic
from ._learned.locations import FrequencyResult, LocationResult, _Probes
from ._learned.networks import Encoder
from ._learned.standardise import Standardiser
from ._learned.training_rows import TrainingRows
from ._methods.power import PowerEstimate
from ._report.findings import ColumnFinding, Evidence, PairFinding, Separation, ViewFinding
from ._scores.score import Score, SubsetScore
from ._tables.encoding import Encoding, _Category, _Value
from ._tables.table import Column, Table
from .integrations._batch_results import BatchResults

_CLASSES = (
    *(BatchResults, CriticResult, PowerEstimate, Score, SubsetScore, Seed),
    *(EffectSize, SamplingLaw, ToleranceResult),
    *(CompareResult, ColumnFinding, Evidence, PairFinding, Separation, ViewFinding),
    *(PooledRows, WhitenedSpace, Witness, Column, Table, Encoding, _Category, _Value),
    *(
        ArdResult,
        AutoMLResult,
        BandwidthResult,
        ClassifierResult,
        DeepKernelResult,
        FrequencyResult,
        LocationResult,
    ),
    *(_FittedArd, _Witness, _FittedBandwidth, _Classifier, _FittedDeep, _Probes),
    *(Encoder, MeanEmbedding, Scaling, SmoothCharacteristic, Standardiser, TrainingRows),
)

# Version 1 of the pickles names classes and functions by the private modules that they were in.
_VERSION_1_MODULES = {
    "": "_kernels _labels _own_kernels _power _result _seed",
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
}


def _install(public: dict[str, Any]) -> None:
    """Give `public` and `_CLASSES` their lasting paths, and let version 1's paths lead to them."""
    for module, things in ((__package__, public.values()), (__name__, _CLASSES)):
        for thing in things:
            thing.__module__ = module
    current = public | {cls.__name__: cls for cls in _CLASSES}
    known = current | {old: current[new] for new, names in _VERSION_1_NAMES.items() for old in names.split()}

    def find(name: str) -> Any:
        if name not in known:
            raise AttributeError(f"flashmmd has no {name!r} here.")
        return known[name]

    for folder, files in _VERSION_1_MODULES.items():
        for file in ["", *files.split()]:
            if (path := ".".join(filter(None, ("flashmmd", folder, file)))) != "flashmmd":
                vars(sys.modules.setdefault(path, types.ModuleType(path)))["__getattr__"] = find
