"""False alarms and detections of another drift tool, at its defaults, on the weeks of bench/drift.py.

    PEERS_ENVIRONMENT/bin/python bench/drift_peers.py evidently|nannyml beijing|bikes

Their pins clash, so each needs an environment of its own: `pip install evidently "pandas<3.1"`, and
`pip install nannyml`. The reference is the whole history, without the columns that only order the rows.
"""

import os
import sys
import warnings

import pandas as pd

from drift_streams import WEEK, Fault, Stream, beijing, bikes, print_rates

os.environ |= {"DO_NOT_TRACK": "1", "NML_DISABLE_USAGE_LOGGING": "1", "NML_DISABLE_USER_ANALYTICS": "1"}
Verdicts = list[tuple[bool, set[str]]]


def evidently(stream: Stream, columns: list[str]) -> None:
    """Its preset tests each column on its own, and alarms if half of them have drifted.

    A report spends nearly all its time on charts. So only the first week gets one, which must agree with the
    preset's default tests, called directly.
    """
    from evidently import DataDefinition, Dataset, Report
    from evidently.legacy.calculations.stattests import get_stattest
    from evidently.legacy.core import ColumnType
    from evidently.presets import DataDriftPreset

    def has_drifted(week: pd.DataFrame, name: str) -> bool:
        kind = ColumnType.Categorical if name in stream.categories else ColumnType.Numerical
        sides = stream.history[name].dropna(), week[name].dropna()
        return get_stattest(*sides, kind, None)(*sides, kind, None).drifted

    def drifted(week: pd.DataFrame, *names: str) -> set[str]:
        return {name for name in names if has_drifted(week, name)}

    ordinary = [drifted(week, *columns) for week in stream.weeks]
    numbers = [name for name in columns if name not in stream.categories]
    definition = DataDefinition(numerical_columns=numbers, categorical_columns=stream.categories)
    tables = (Dataset.from_pandas(table[columns], definition) for table in (stream.weeks[0], stream.history))
    tests = Report([DataDriftPreset()], include_tests=True).run(*tables).dict()["tests"]
    failed = {t["metric_config"]["params"].get("column") for t in tests if t["status"].value == "FAIL"}
    assert failed - {None} == ordinary[0]
    assert (None in failed) == (2 * len(ordinary[0]) >= len(columns))  # This is its overall test.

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
