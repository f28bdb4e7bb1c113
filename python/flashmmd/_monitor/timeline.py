"""Puts a monitor's history and log in one order, for the report."""

from collections.abc import Sequence

from .._report.timeline import Entry, Stream, timeline_html
from .state import Check, State


def report_html(state: State, log: Sequence[Check]) -> str:
    settings, history = state.settings, state.history
    fitted, accepted = history.windows[: settings.fitted_windows], history.windows[settings.fitted_windows :]
    checked, held = {check.digest for check in log}, {window.digest for window in accepted}
    timed = [
        (w.start, Entry(w.name, w.rows, tuple(w.scores.tolist()), history.threshold, "history"))
        for w in (*fitted, *(window for window in accepted if window.digest not in checked))
    ]
    timed += [
        (c.start, Entry(c.name, c.rows, c.scores, c.threshold, c.verdict, c.findings, c.digest in held))
        for c in log
    ]
    if all(start is not None for start, _ in timed):
        timed.sort(key=lambda pair: pair[0] or 0)
    names, entries = tuple(field.name for field in settings.fields), tuple(entry for _, entry in timed)
    return timeline_html(Stream(names, entries, len(history.windows), settings.alpha, settings.notes))
