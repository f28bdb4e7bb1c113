"""The `flashmmd` command."""

import argparse
import sys
from collections.abc import Sequence

from ._config import __version__, show_config
from ._demo import run_demo


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="flashmmd", description="Kernel two-sample tests with exact p-values."
    )
    parser.add_argument("--version", action="version", version=f"flashmmd {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    commands.add_parser("demo", help="find a difference that the median heuristic misses").set_defaults(
        run=run_demo
    )
    commands.add_parser("config", help="show the instruction set, threads and CUDA state").set_defaults(
        run=show_config
    )
    options = parser.parse_args(arguments)
    try:
        options.run()
    except KeyboardInterrupt:
        return 130
    except (RuntimeError, MemoryError) as error:
        print(f"flashmmd: {error}", file=sys.stderr)
        return 2
    return 0
