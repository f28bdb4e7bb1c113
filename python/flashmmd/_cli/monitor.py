"""`flashmmd monitor` and its four subcommands."""

import argparse
import json
import os
import re
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from .._base.record import printable, updated
from .._base.remarks import FlashmmdWarning, collecting, note
from .._monitor.cells import Habits
from .._monitor.fitting import Options, fit_state
from .._monitor.monitor import Monitor
from .._monitor.store import opened
from .._tables.text.request import Loaded, Request, counted, listed
from .arguments import add_text_arguments, file_request
from .compare import EXIT_CODES
from .files.load import load
from .terminal import complain


def add_monitor_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = "Learn how a stream's windows usually differ, and check new ones against that."
    commands = parser.add_subparsers(required=True, metavar="ACTION")

    def command(name: str, run: Callable[[argparse.Namespace], int | None], text: str) -> Any:
        child = commands.add_parser(name, help=text, description=f"{text.capitalize()}.", allow_abbrev=False)
        child.set_defaults(run=run)
        child.epilog = "Exit status: 0 if it ran, 2 for bad input or a failed write, 3 for a bug."
        child.add_argument("--json", action="store_true", help="print the outcome as JSON, and nothing else")
        if name != "fit":
            child.add_argument("path", metavar="PATH", help="the monitor's file")
        return child

    fit = command("fit", _fit, "learn from a history, and write the monitor's file")
    add = fit.add_argument
    add("files", nargs="+", metavar="HISTORY", help="one file to cut with --window, or one for each window")
    add("--out", required=True, metavar="PATH", help="the monitor's file, which must be new")
    add("--replace", action="store_true", help="let it replace an earlier monitor, whose history is lost")
    add("--window", type=_window, metavar="N", help="rows, or with --time a period such as 6h, 7D or 1M")
    add("--time", metavar="COLUMN", help="a column of dates, which orders and names the windows")
    add("--alpha", type=float, default=0.05, help="the share of false alarms to allow (default: 0.05)")
    for flag, text in (
        ("--columns", "watch only these columns"),
        ("--drop", "leave these columns out"),
        ("--categorical", "read these columns as categories, even if they hold numbers"),
    ):
        add(flag, action="append", default=[], metavar="A,B", help=text)

    check = command("check", _check, "say whether a window is unusual, and log that")
    check.epilog += " With --fail-on-difference, 1 for an alarm and 4 if the window is too short to tell."
    check.add_argument(
        "--fail-on-difference", action="store_true", help="give the verdict as the exit status"
    )
    check.add_argument("--no-record", action="store_true", help="leave the log as it is")
    accept = command("accept", _accept, "add a window to the history, so that ones like it count as usual")
    for child in (check, accept):
        child.add_argument("file", metavar="FILE", help="the window")
        child.add_argument("--name", help="what to call it (default: its first time, or the file's name)")
    for child in (fit, check, accept):
        child.add_argument(
            "--key", metavar="NAME", help="the array to read from an .npz file that has several"
        )
        add_text_arguments(child)
    report = command("report", _report, "write a self-contained page of the scores over time")
    report.add_argument("out", metavar="OUT.html", help="the page to write")


def _window(text: str) -> int | str:
    return int(text) if re.fullmatch(r"-?[0-9]{1,18}", text) else text


def _show(options: argparse.Namespace, outcome: dict[str, Any], *lines: str) -> None:
    print(json.dumps(outcome, allow_nan=False) if options.json else "\n".join(map(printable, lines)))


def _fit(options: argparse.Namespace) -> None:
    paths = options.files
    if (len(paths) == 1) != (options.window is not None):
        raise ValueError(
            "Give one file and --window to cut it, or one file for each window without --window."
        )
    if len(set(paths)) < len(paths):
        raise ValueError("A file is named twice. Give each window once.")
    requests = [file_request(options, path) for path in paths]
    if options.time is not None and options.columns:
        requests = [replace(request, columns=[*request.columns, options.time]) for request in requests]
    loaded = list(map(load, requests))
    habits = Habits(requests[0].decimal, options.day_first, options.encoding)  # type: ignore[arg-type]
    for path, each in zip(paths, loaded, strict=True):
        habits = habits.completed(each.style, path)
    if len(paths) > 1 and habits.decimal == ",":  # A file with only cells like 1.250 took them for decimals.
        loaded = [load(_with_habits(request, habits)) for request in requests]
    first, is_list = loaded[0], len(paths) > 1
    fitting = Options(
        options.window, options.time, first.columns, first.drop, options.alpha, None, habits, paths
    )
    with collecting():
        note(*(text for each in loaded for text in each.notes))
        monitor = Monitor(*fit_state([each.x for each in loaded] if is_list else first.x, fitting))
    monitor.save(options.out, replace=options.replace)
    outcome = {name: getattr(monitor, name) for name in ("windows", "columns", "threshold", "notes")}
    _show(
        options,
        {"path": options.out} | outcome,
        f"Fitted {counted(len(monitor.windows), 'window')}, and wrote {options.out}. A score above "
        f"{monitor.threshold:.1f} is an alarm.",
        f"Watching {listed(monitor.columns)}.",
        *(f"Note: {text}" for text in monitor.notes),
    )


def _with_habits(request: Request, habits: Habits) -> Request:
    """Return the request with the history's habits wherever no option was given."""
    return replace(
        request,
        decimal=request.decimal or habits.decimal,
        day_first=habits.day_first if request.day_first is None else request.day_first,
        encoding=request.encoding or habits.encoding,
    )


def _monitor_and_window(options: argparse.Namespace) -> tuple[Monitor, Loaded, str | None]:
    """Return the monitor, the window with only the history's columns typed and as they were, and its name."""
    monitor = Monitor.load(options.path)
    settings = monitor._state.settings
    names = list(dict.fromkeys(field.source for field in settings.fields))
    request = replace(
        _with_habits(file_request(options, options.file), settings.habits),
        columns=names + [settings.time] * (settings.time is not None),  # type: ignore[list-item]
        categorical=[
            field.name for field in settings.fields if field.is_category and field.name == field.source
        ],
        expected={field.name: field.content for field in settings.fields},
    )
    try:
        loaded = load(request)
    except ValueError as error:
        # These messages name options that only `fit` has.
        message = re.sub(r"^--columns: (.*)", r"The history has other columns: \1", str(error))
        raise ValueError(message.replace(", or name the column in --categorical or --drop", "")) from None
    settings.habits.require_same_units(loaded.style, options.file)
    if options.name or settings.time is not None or options.file == "-":
        return monitor, loaded, options.name
    return monitor, loaded, os.path.basename(os.path.abspath(options.file))


def _check(options: argparse.Namespace) -> int:
    monitor, loaded, name = _monitor_and_window(options)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FlashmmdWarning)  # The result has them.
        result = monitor.check(loaded.x, name=name, record=not options.no_record)
    result = updated(result, notes=loaded.notes + result.notes)
    print(json.dumps(result.to_dict(), allow_nan=False) if options.json else result)
    for caution in result.warnings * options.json:
        complain(f"warning: {caution}")
    return EXIT_CODES[result.verdict] if options.fail_on_difference else 0


def _accept(options: argparse.Namespace) -> None:
    monitor, loaded, name = _monitor_and_window(options)
    is_new, windows = monitor.accept(loaded.x, name=name), len(monitor.windows)
    _show(
        options,
        {"accepted": is_new, "n_windows": windows, "threshold": monitor.threshold},
        f"{'Accepted' if is_new else 'The history already holds'} {options.file}. It has "
        f"{counted(windows, 'window')}, and a score above {monitor.threshold:.1f} is an alarm.",
    )


def _report(options: argparse.Namespace) -> None:
    with opened(options.path) as store:
        monitor = Monitor(store.state(), path=options.path)  # A report needs no features map.
    try:
        monitor.to_html(options.out)
    except OSError as error:
        raise ValueError(f"Cannot write the report to {options.out}: {error.strerror or error}.") from error
    _show(options, {"path": options.out, "checks": monitor.log}, f"Wrote the report to {options.out}.")
