"""The options of `flashmmd compare`."""

import argparse
import codecs
import contextlib
from typing import Any, NoReturn

from .._tables.text.request import Request, listed
from .._units.permutations import PERMUTE
from .methods import METHODS
from .terminal import complain

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_DECIMAL_MARKS = {"point": ".", "comma": ","}


class CommandParser(argparse.ArgumentParser):
    """Reports a mistake in one line, like any other bad input."""

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> tuple[Any, list[str]]:
        options, rest = super().parse_known_args(args, namespace)
        if "files" in options:  # argparse takes no more of them after an option
            options.files += [word for word in rest if word == "-" or not word.startswith("-")]
            rest = [word for word in rest if word != "-" and word.startswith("-")]
        if rest:
            self.error(f"unrecognized arguments: {' '.join(rest)}")
        return options, []

    def error(self, message: str) -> NoReturn:
        complain(f"{message} (see {self.prog} --help)")
        raise SystemExit(2)


def _separator(text: str) -> str:
    separator = _SEPARATOR_NAMES.get(text, text)
    if len(separator) != 1 or separator in '"\r\n':
        raise argparse.ArgumentTypeError(f"must be one character, 'tab' or 'space', not {text!r}")
    return separator


def _encoding(text: str) -> str:
    try:
        "".encode(text)
    except (LookupError, UnicodeError):
        raise argparse.ArgumentTypeError(f"{text!r} is no known encoding, such as cp1251") from None
    return codecs.lookup(text).name


def _at_least(least: int, text: str) -> int:
    if not text.isdecimal() or int(text) < least:
        raise argparse.ArgumentTypeError(f"must be a whole number from {least} up, not {text!r}")
    return int(text)


def _pairs(text: str) -> int | None:
    if text.lower() == "all":
        return None
    with contextlib.suppress(ValueError):
        if (number := float(text)) >= 1 and number.is_integer():
            return int(number)
    raise argparse.ArgumentTypeError(f"must be a whole number such as 1e9, or 'all', not {text!r}")


def add_compare_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE FILE [options]\n       %(prog)s FILE --by COLUMN [--values A B] [options]"
    parser.description = (
        "Test whether two samples come from one distribution, and say where they differ. Files are delimited "
        "text (CSV, TSV), JSON lines, spreadsheets, Parquet, Feather, .npy, .npz, safetensors, h5ad, or "
        "folders of Parquet files or of images. Columns without names are numbered from 0."
    )
    parser.epilog = (
        "Exit status: 0 if the test ran, 2 for bad input, 3 for a bug. With --fail-on-difference, 1 if the "
        "samples differ and 4 if the test cannot tell."
    )
    parser.add_argument(
        "files", nargs="+", metavar="FILE", help="two files, or one with --by; - is standard input"
    )

    add = parser.add_argument_group("what to compare").add_argument
    add("--by", metavar="COLUMN", help="split one file by the two values of this column")
    add("--values", nargs=2, metavar=("A", "B"), help="which two, if it has more")
    add("--key", metavar="NAME", help="the array, obsm entry or sheet to read from a file that has several")
    for flag, text in (
        ("--columns", "compare only these columns"),
        ("--drop", "leave these columns out"),
        ("--categorical", "read these columns as categories, even if they hold numbers"),
    ):
        add(flag, action="append", default=[], metavar="A,B", help=text)

    add = parser.add_argument_group("the test").add_argument
    add(
        "--method",
        type=lambda text: text.lower().replace("-", "_"),
        choices=METHODS,
        default="compare",
        help="default: compare, the only one that explains its answer",
    )
    add("--strata", metavar="COLUMN", help="permute rows only within each value of this column")
    add("--groups", metavar="COLUMN", help="permute whole clusters of rows, such as a patient's")
    add("--alpha", type=float, default=0.05, help="the significance level (default: 0.05)")
    add(
        "--resamples",
        type=lambda text: _at_least(1, text),
        metavar="N",
        help="the number of permutations (default: the method's own, 2000 for compare)",
    )
    add(
        "--permute",
        choices=PERMUTE,
        default="auto",
        help="what changes sample: auto fits it to the data; rows and batches take the rows as they come",
    )
    add(
        "--max-pairs",
        type=_pairs,
        default=argparse.SUPPRESS,
        metavar="N",
        help="a budget of pairs of rows for compare or mmd_fuse, such as 1e9; 'all' is the full test",
    )
    add("--seed", type=lambda text: _at_least(0, text), metavar="N", help="repeat an earlier run")
    add("--device", default="auto", help="auto (default), cpu, cuda or cuda:N")

    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print the result as JSON, and nothing else")
    add("--report", metavar="FILE", help="also write a self-contained HTML report")
    add(
        "--fail-on-difference",
        action="store_true",
        help="exit with status 1 if they differ, or 4 if it cannot tell",
    )

    text_files = parser.add_argument_group("for text files that are ambiguous")
    add = text_files.add_argument
    add("--separator", type=_separator, metavar="CHAR", help="between fields: a character, tab or space")
    add("--encoding", type=_encoding, metavar="NAME", help="of files that are not UTF-8 (default: cp1252)")
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row names the columns")
    add("--decimal", choices=_DECIMAL_MARKS, help="the decimal mark, for numbers like 1.234")
    add = text_files.add_mutually_exclusive_group().add_argument
    add("--day-first", dest="day_first", action="store_const", const=True, help="01/02/2024 is in February")
    add("--month-first", dest="day_first", action="store_const", const=False, help="01/02/2024 is in January")


def request_of(options: argparse.Namespace) -> Request:
    count = len(options.files)
    if count > 2:
        raise ValueError(
            f"Two files are compared at a time, but {count} were given: {listed(options.files)}. "
            "To name several columns, join them with commas."
        )
    if count == 1 and options.by is None:
        raise ValueError("Give a second file, or --by COLUMN to split this one in two.")
    if count == 2 and options.by is not None:
        raise ValueError(f"--by splits one file in two, but two were given: {listed(options.files)}.")
    if options.values is not None and options.by is None:
        raise ValueError("--values chooses among the values of --by COLUMN, which was not given.")
    return Request(
        paths=options.files,
        by=options.by,
        values=options.values,
        key=options.key,
        columns=options.columns,
        drop=options.drop,
        categorical=options.categorical,
        strata=options.strata,
        groups=options.groups,
        separator=options.separator,
        encoding=options.encoding,
        header=options.header,
        decimal=_DECIMAL_MARKS.get(options.decimal),
        day_first=options.day_first,
    )
