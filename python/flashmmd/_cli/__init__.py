"""The `flashmmd` command."""

import argparse
import traceback
from collections.abc import Sequence

from .._base.config import __version__, show_config
from .arguments import CommandParser, add_compare_arguments
from .compare import run_compare
from .demo import run_demo
from .terminal import complain, guarded_output, write_error

_BAD_INPUT, _INTERNAL_ERROR, _INTERRUPTED = 2, 3, 130
_CLI_MODULES = ("charset_normalizer", "pandas", "puremagic", "pyarrow", "python_calamine", "safetensors")
_EXTRAS = dict.fromkeys(_CLI_MODULES, "cli") | {"PIL": "images", "anndata": "anndata", "h5py": "anndata"}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="flashmmd", description="Kernel two-sample tests with exact p-values."
    )
    parser.add_argument("--version", action="version", version=f"flashmmd {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND", parser_class=CommandParser)
    compare = commands.add_parser(
        "compare", help="test whether two files differ, and say where", allow_abbrev=False
    )
    add_compare_arguments(compare)
    compare.set_defaults(run=run_compare)
    commands.add_parser("demo", help="compare two built-in samples").set_defaults(run=lambda _: run_demo())
    commands.add_parser("config", help="show the instruction set, threads and CUDA state").set_defaults(
        run=lambda _: show_config()
    )
    return parser


def _run(options: argparse.Namespace) -> int:
    try:
        return options.run(options) or 0
    except ImportError as error:
        if (extra := _EXTRAS.get(module := (error.name or "").partition(".")[0])) is None:
            raise
        complain(f'This needs {module}. In a clone of flashmmd, run: pip install ".[{extra}]"')
    except (ValueError, TypeError, RuntimeError, MemoryError, OSError) as error:
        complain(
            str(error).replace("leave it out with drop=", "leave it out with --drop ") or type(error).__name__
        )
    return _BAD_INPUT


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        with guarded_output():
            return _run(options)
    except KeyboardInterrupt:
        return _INTERRUPTED
    except Exception:  # left to Python it would exit 1, which means that the samples differ
        write_error(traceback.format_exc())
        complain("This is a bug in flashmmd. Please report it with the lines above.")
        return _INTERNAL_ERROR
