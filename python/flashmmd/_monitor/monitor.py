"""The `Monitor` class."""

import dataclasses
import datetime
import os
from collections.abc import Iterable
from typing import Any

from .._base.checks import flag
from .._base.remarks import cannot_tell, collecting, note
from .._base.types import Floats
from . import records
from .cutting import SHORTEST
from .features import check_features
from .findings import column_findings, pair_findings
from .fitting import Options, fit_state
from .history import Window, rank_pvalue
from .result import MonitorResult
from .state import Check, State
from .store import VERSION, Store, opened

_LONG = 2  # A window with more than this many times the usual rows may differ by its length alone.


class Monitor:
    """Asks whether a window of a stream is further from the past than past windows were from each other.

    Make one with `Monitor.fit` or `Monitor.load`. Once it is saved or loaded, `check` and `accept` write to
    its file. The level is approximate: it holds if later windows vary as those of the history did.

    Examples
    --------
    >>> import numpy as np, flashmmd
    >>> rows = np.random.default_rng(0).normal(size=(4100, 3))
    >>> monitor = flashmmd.Monitor.fit(rows[:4000], window=100)
    >>> result = monitor.check(rows[4000:] * [1, 0, 1])
    >>> [(column.name, column.aspect) for column in result.columns if column.differs]
    [('1', 'repeats')]
    """

    def __init__(self, state: State, features: Any = None, path: str | None = None) -> None:
        if not isinstance(state, State):
            raise TypeError("Make a monitor with Monitor.fit(history, window=...) or Monitor.load(path).")
        self._state, self._features, self._path = state, features, path
        self._unsaved: dict[str, Check] = {}  # This is the log, by digest, while there is no file.

    @classmethod
    def fit(
        cls,
        history: Any,
        *,
        window: int | str | datetime.timedelta | None = None,
        time: str | int | None = None,
        columns: str | int | Iterable[str | int] | None = None,
        drop: str | int | Iterable[str | int] | None = None,
        features: Any = None,
        alpha: float = 0.05,
    ) -> "Monitor":
        """Return a monitor that has learnt how much the windows of a stream usually differ.

        Parameters
        ----------
        history : table, array, or list of those
            The rows in the order of time, in any form that `compare` takes. Without `window`, a list with one
            item for each window. It needs at least 1/`alpha` - 1 windows, and at least 9.
        window : int, str or timedelta, optional
            A number of rows, or a period such as "30s", "15min", "6h", "7D", "2W" or "1M" for a month.
        time : name, optional
            A column of dates, which orders and names the windows. A period needs it. It is not watched.
        columns, drop : a name or a list of names, optional
            The columns to watch, and those to leave out. Ids, time stamps and parts of the date are left out
            unless `columns` names them.
        features : callable, PyTorch module or scikit-learn transformer, optional
            As for `compare`. One that needs fitting takes the first fifth of the windows, which then are not
            part of the history. The attribute `features` has the fitted copy.
        alpha : float
            The share of ordinary windows that may raise an alarm.
        """
        return cls(*fit_state(history, Options(window, time, columns, drop, alpha, features)))

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, features: Any = None, verify: bool = True) -> "Monitor":
        """Return the monitor in a file. Nothing is unpickled.

        A monitor that was fitted with `features` needs the same map again. Unless `verify` is false, the map
        must give the values that it gave before for a few rows of the history.
        """
        with opened(path := os.path.abspath(path)) as store:
            state = store.state()
        if (probe := state.settings.probe) is None:
            if features is not None:
                raise ValueError(f"{path} was fitted without features. Leave them out, or fit a new monitor.")
        elif features is None:
            raise ValueError(
                f"{path} was fitted with features={probe.name}, which a file cannot hold. Pass the same map "
                "in Python: Monitor.load(path, features=...)."
            )
        else:
            check_features(features, is_fitted=True)
            if flag(verify, "verify"):
                probe.require_same(features)
        return cls(state, features, path)

    def save(self, path: str | os.PathLike[str], *, replace: bool = False) -> None:
        """Write the monitor and its log to a file, at once or not at all.

        With `replace`, the file may hold another fit, whose history is then lost. No other file is replaced.
        """
        log, state, replace = self._checks(), self._state, flag(replace, "replace")
        with opened(path := os.path.abspath(path), writes=True, creates=True) as store:
            if store.holds(state):
                state = _joined(store, state.history.windows[state.settings.fitted_windows :])
            elif store.has_fit() and not replace:
                raise FileExistsError(
                    f"{path} holds another monitor, whose history and accepted windows would be lost. Choose "
                    "another path, or pass replace=True (--replace)."
                )
            else:
                store.replace(state)
            for check in log:
                store.log(state, check)
        self._state, self._path, self._unsaved = state, path, {}

    def check(self, window: Any, *, name: str | None = None, record: bool = True) -> MonitorResult:
        """Return whether a window is unusual, and in which columns.

        `name` is what the log and the report call it, by default its first time. Unless `record` is false,
        the check is logged. The same cells are logged only once.
        """
        state, history = self._state, self._state.history
        with collecting() as remarks:
            read, columns = state.read(window, self._features, _checked_name(name))
            self._remark_on(read)
        scored = history.score(read)
        score = float(scored.scores.max())
        result = MonitorResult(
            method="Monitor",
            name=read.name,
            statistic=score,
            threshold=history.threshold,
            pvalue=rank_pvalue(score, history.null),
            alpha=history.alpha,
            null_distribution=history.null.copy(),
            enumerated=False,
            permuted=None,
            sample_sizes=(sum(past.rows for past in history.windows), read.rows),
            device="cpu",
            similar=tuple(history.windows[at].name for at in scored.near),
            columns=column_findings(history, read, scored, columns),
            column_scores=scored.scores[:-2],
            pairs=pair_findings(history, read, scored),
            _is_relation=bool(scored.scores[-2] > scored.scores[-1]),
            **remarks.result_fields(),
        )
        if flag(record, "record"):
            self._record(_entry(read, result, scored.scores))
        return result

    def accept(self, window: Any, *, name: str | None = None) -> bool:
        """Add a window to the history, so that ones like it count as usual. Return whether it was new there.

        The scale of the scores stays as it was fitted.
        """
        read = self._state.read(window, self._features, _checked_name(name))[0]
        if self._is_short(read):
            raise ValueError(f"{self._sizes(read)}, so it says too little. Join it to another window.")
        if self._path is None:
            before, self._state = self._state, self._state.with_window(read)
            return before is not self._state
        with opened(self._path, writes=True) as store:
            if not store.holds(self._state):
                raise ValueError(f"{self._path} now holds another fit. Load it, and accept the window there.")
            is_new = not store.state().history.holds(read)
            state = _joined(store, [read])
        self._state = state
        return is_new

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str | None:
        """Return a self-contained report of the history and the log, or write it to `path`.

        It replaces only an earlier report.
        """
        from .._report.replacing import require_replaceable
        from .._report.scaffold import deliver
        from .timeline import report_html

        if path is not None:
            require_replaceable(path)
        return deliver(report_html(self._state, self._checks()), path)

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the watched columns."""
        return tuple(field.name for field in self._state.settings.fields)

    @property
    def windows(self) -> tuple[str, ...]:
        """The names of the history's windows."""
        return tuple(window.name for window in self._state.history.windows)

    @property
    def threshold(self) -> float:
        """A score above this is an alarm."""
        return self._state.history.threshold

    @property
    def notes(self) -> tuple[str, ...]:
        """What was done to the history unasked."""
        return self._state.settings.notes

    @property
    def features(self) -> Any:
        """The features map as it is used, which `load` needs again, or None."""
        return self._features

    @property
    def log(self) -> list[dict[str, Any]]:
        """The checks since it was fitted, by any process, with their `name`, `verdict`, `score` and more."""
        return [dataclasses.asdict(check) | {"score": max(check.scores)} for check in self._checks()]

    def __repr__(self) -> str:
        return (
            f"Monitor({len(self.windows):,} windows of about {self._state.history.ruler.usual_rows:,} rows, "
            f"{len(self.columns):,} columns, alpha={self._state.settings.alpha:g})"
        )

    def __getstate__(self) -> dict[str, Any]:
        """Return the file's own records, so that a pickle names no inner class."""
        rows = [records.fit_row(self._state), *map(records.window_row, self._state.history.windows)]
        log = [tuple(records.check_row(check)) for check in self._unsaved.values()]
        stored = {"version": VERSION, "rows": list(map(tuple, rows)), "log": log}
        return stored | {"features": self._features, "path": self._path}

    def __setstate__(self, stored: dict[str, Any]) -> None:
        if stored["version"] > VERSION:
            raise ValueError("This monitor was pickled by a later release of flashmmd. Upgrade flashmmd.")
        fit, *windows = map(records.Row._make, stored["rows"])
        self._state = records.state_of(fit, windows)
        self._features, self._path = stored["features"], stored["path"]
        log = (records.check_of(records.Row._make(row), self._state) for row in stored["log"])
        self._unsaved = {check.digest: check for check in log}

    def _record(self, check: Check) -> None:
        if self._path is None:
            self._unsaved.setdefault(check.digest, check)
            return
        with opened(self._path, writes=True) as store:
            store.log(self._state, check)

    def _checks(self) -> list[Check]:
        if self._path is None or not os.path.exists(self._path):
            return list(self._unsaved.values())
        with opened(self._path) as store:
            return store.checks(self._state)

    def _is_short(self, window: Window) -> bool:
        return window.rows < SHORTEST * self._state.history.ruler.usual_rows

    def _sizes(self, window: Window) -> str:
        usual = self._state.history.ruler.usual_rows
        return f"The window has {window.rows:,} rows, where those of the history have about {usual:,}"

    def _remark_on(self, window: Window) -> None:
        history = self._state.history
        if history.holds(window):
            note("The history holds these very cells, so the window was compared with itself.")
        if self._is_short(window):
            cannot_tell(f"{self._sizes(window)}, so only a gross change can show. Check a longer window.")
        elif window.rows > _LONG * max(past.rows for past in history.windows):
            note(f"{self._sizes(window)}. If it spans a longer time too, that alone may make it unusual.")


def _checked_name(name: Any) -> str | None:
    if name is not None and not isinstance(name, str):
        raise TypeError(f"name must be a string, not {name!r}.")
    return name


def _entry(window: Window, result: MonitorResult, scores: Floats) -> Check:
    return Check(
        name=window.name,
        start=window.start,
        rows=window.rows,
        digest=window.digest,
        checked_at=datetime.datetime.now(datetime.timezone.utc).isoformat(timespec="seconds"),
        verdict=result.verdict,  # type: ignore[arg-type]
        pvalue=result.pvalue,
        threshold=result.threshold,
        scores=tuple(scores.tolist()),
        findings=tuple(result._findings()),
    )


def _joined(store: Store, windows: Iterable[Window]) -> State:
    """Add windows to the file's own history, which other processes may have added to, and return that."""
    state = store.state()
    count = len(state.history.windows)
    for window in windows:
        state = state.with_window(window)
    store.append(state, count)
    return state
