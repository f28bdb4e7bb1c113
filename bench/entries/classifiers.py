"""Classifier, regression-witness and test-location tests, with the budgets they are measured at."""

from functools import partial

from flashmmd._learned.automl import automl_test
from flashmmd._learned.classifier import c2st
from flashmmd._learned.locations import me_test, scf_test

TESTS = {
    "C2ST-L": partial(c2st, statistic="logit"),
    "C2ST-S": partial(c2st, statistic="label"),
    "AutoML": partial(automl_test, time_budget=2),  # published with 60 s
    "ME": me_test,
    "SCF": scf_test,
    "ME, chi2": partial(me_test, null="chi2"),
    "SCF, chi2": partial(scf_test, null="chi2"),
}
