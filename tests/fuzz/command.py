"""`flashmmd compare` from end to end: it must give a result or a worded refusal."""

import contextlib
import io
import json
from unittest import mock

from flashmmd._base import scratch
from flashmmd._cli import _parser
from flashmmd._cli.methods import METHODS

from . import formats
from .case import in_empty_folder, refusals_allowed
from .damage import token
from .files import PATHS, write_files
from .samples import NAMES

_COLUMNS = (*NAMES[:3], "0", "1", "MASS ", "mass,kind")
_VALUES = {
    **dict.fromkeys(("--columns", "--drop", "--categorical", "--strata", "--groups", "--key"), _COLUMNS),
    "--method": METHODS,
    "--alpha": ("0.1", "0", "1"),
    "--resamples": ("1", "39"),
    "--max-pairs": ("all", "1", "50", "1e9", "1e30"),
    "--seed": ("7", str(2**64), str(2**200)),
    "--device": ("cpu", "auto"),
    "--separator": ("tab", "space", ";", ","),
    "--encoding": (
        "cp1252",
        "utf-16",
        "utf-32",
        "utf-7",
        "idna",
        "punycode",
        "unicode_escape",
        "hex",
        "cp037",
    ),
    "--decimal": ("point", "comma"),
}
_SWITCHES = (
    "--header",
    "--no-header",
    "--day-first",
    "--month-first",
    "--fail-on-difference",
    "--report=out",
)


def _word(case, usual):
    """Anything that a shell can pass, which includes bytes that are not UTF-8."""
    word = case.pick(*usual)
    odd = case.pick(token(case), word + token(case), token(case) + word, "\udcff").replace("\0", "")
    return odd if case.chance(0.4) else word


def _run(words):
    with contextlib.redirect_stdout(io.StringIO()) as output, contextlib.redirect_stderr(io.StringIO()):
        try:
            options = _parser().parse_args(["compare", "--resamples=19", "--seed=0", "--device=cpu", *words])
        except SystemExit as stop:
            status = stop.code
            assert status == 2
            return
        with refusals_allowed(ValueError, TypeError, MemoryError, RuntimeError):
            assert options.run(options) in (0, options.fail_on_difference)
            assert not options.json or 0 < json.loads(output.getvalue())["pvalue"] <= 1


def command_options(case):
    words = list(PATHS)
    if case.chance(0.2):
        words = [PATHS[0], "--by", _word(case, _COLUMNS)]
        words += ["--values", *(_word(case, ("true", "no", "1", "cat")) for _ in "ab")] * case.chance()
    for _ in range(case.size(3)):
        flag = case.pick(*_VALUES)
        words += [f"{flag}={_word(case, _VALUES[flag])}"] + [case.pick(*_SWITCHES)] * case.chance(0.3)
    with in_empty_folder():
        write_files(case, [case.pick("text", "text", "numpy")], 0)
        _run(words + ["--json"] * case.chance())


def command_files(case):
    words = [*PATHS, "--method", case.pick("compare", case.pick(*METHODS)), case.pick("--json", "--header")]
    with in_empty_folder(), mock.patch.object(scratch, "_LARGE_BYTES", case.pick(0, 1 << 25, 1 << 25)):
        write_files(
            case,
            case.pick(
                ["text"], ["numpy"], ["parquet"], ["text", "numpy", "parquet"], formats.TABLES, formats.ARRAYS
            ),
            0.3,
        )
        _run([*words, "--decimal=point", "--day-first"])


DRIVERS = [command_options, command_files]
