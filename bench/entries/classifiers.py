"""Classifier, regression-witness and test-location tests, with the budgets they are measured at."""

from functools import partial

from flashmmd._learned.classifier import c2st

TESTS = {
    "C2ST-L": partial(c2st, statistic="logit"),
    "C2ST-S": partial(c2st, statistic="label"),
}
