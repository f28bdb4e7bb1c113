"""False alarms and detections of another drift tool, at its defaults, on the weeks of bench/drift.py.

    PEERS_ENVIRONMENT/bin/python bench/drift_peers.py evidently|nannyml beijing|bikes

Their pins clash, so each needs an environment of its own: `pip install evidently "pandas<3.1"`, and
`pip install nannyml`. The reference is the whole history, without the columns that only order the rows.
"""

import functools
import os
import sys
import warnings

import pandas as pd

from drift_streams import WEEK, Fault, Stream, beijing, bikes, print_rates

os.environ |= {"DO_NOT_TRACK": "1", "NML_DISABLE_USAGE_LOGGING": "1", "NML_DISABLE_USER_ANALYTICS": "1"}
Verdicts = list[tuple[bool, set[str]]]


def evidently(stream: Stream, columns: list[str]) -> None:
    """Its preset tests each column on its own, and alarms if half of them have drifted."""
    from evidently import DataDefinition, Dataset, Report
    from evidently.metrics.column_statistics import ValueDriftCalculation
    from evidently.presets import DataDriftPreset

    ValueDriftCalculation._render = lambda *_: []  # Its charts take most of its time, and follow the verdict.

    @functools.cache
    def reference(names: tuple[str, ...]) -> Dataset:
        categories = [name for name in names if name in stream.categories]
        numbers = [name for name in names if name not in categories]
        definition = DataDefinition(numerical_columns=numbers, categorical_columns=categories)
        return Dataset.from_pandas(stream.history[list(names)], definition)

    def drifted(week: pd.DataFrame, *names: str) -> set[str]:
        current = Dataset.from_pandas(week[list(names)], reference(names).data_definition)
        tests = Report([DataDriftPreset()], include_tests=True).run(current, reference(names)).dict()["tests"]
        failed = [test["metric_config"]["params"] for test in tests if test["status"].value == "FAIL"]
        named = {params["column"] for params in failed if "column" in params}
        assert (len(failed) > len(named)) == (2 * len(named) >= len(names))  # This is its overall test.
        return named

    ordinary = [drifted(week, *columns) for week in stream.weeks]

    def judge(fault: Fault | None) -> Verdicts:
        named = ordinary
        if fault is not None:  # Only one column changes, so only that one is tested again.
            again = (drifted(fault.put_into(week), fault.column) for week in stream.weeks)
            named = [old - {fault.column} | new for old, new in zip(ordinary, again, strict=True)]
        return [(2 * len(names) >= len(columns), names) for names in named]

    print_rates(stream, "Evidently", judge)


def nannyml(stream: Stream, columns: list[str]) -> None:
    """Its thresholds come from the history's own weeks. The first method alarms if any column does."""
    import nannyml as nml

    def table(weeks: list[pd.DataFrame]) -> pd.DataFrame:
        return pd.concat(weeks, ignore_index=True)[columns].astype(
            dict.fromkeys(stream.categories, "category")
        )

    def alerts(calculator: object, fault: Fault | None) -> pd.DataFrame:
        weeks = table([fault.put_into(week) if fault else week for week in stream.weeks])
        found = calculator.calculate(weeks).filter(period="analysis").to_df().tail(len(stream.weeks))
        return found.xs("alert", axis=1, level=-1).fillna(False).astype(bool)

    def by_column(fault: Fault | None) -> Verdicts:
        found = alerts(univariate, fault).droplevel(1, axis=1)
        return [(row.any(), set(row.index[row])) for _, row in found.iterrows()]

    univariate = nml.UnivariateDriftCalculator(columns, chunk_size=WEEK).fit(table([stream.history]))
    print_rates(stream, "NannyML by column", by_column)
    joint = nml.DataReconstructionDriftCalculator(columns, chunk_size=WEEK).fit(table([stream.history]))
    print_rates(
        stream, "NannyML by PCA", lambda fault: [(a, set()) for a in alerts(joint, fault).any(axis=1)]
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    tool, chosen = (
        {"evidently": evidently, "nannyml": nannyml}[sys.argv[1]],
        {"beijing": beijing, "bikes": bikes}[sys.argv[2]](),
    )
    tool(chosen, [name for name in chosen.history.columns if name not in chosen.stamps])
