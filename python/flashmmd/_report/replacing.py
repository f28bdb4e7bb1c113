"""Checks that a report may be written to a path, so that it replaces nothing else."""

import os
import re
import tempfile

# Reports name their maker in the head. Those of version 0.1 do so only in the facts at their end.
_REPORT = re.compile(
    rb'<!DOCTYPE html>\r?\n<html lang="en"><head><meta charset="utf-8">'
    rb'(?:<meta name="generator" content="flashmmd |.*<dt>Software</dt><dd>flashmmd )',
    re.DOTALL,
)
_MOST_BYTES = 1 << 24  # No report of version 0.1 is longer.


def require_replaceable(path: str | os.PathLike[str]) -> None:
    """Raise ValueError unless `path` can be written, and is new, empty, a device or one of our reports."""
    try:
        if os.path.isfile(path) or os.path.isdir(path):
            with open(path, "r+b") as file:
                if (start := file.read(_MOST_BYTES)) and not _REPORT.match(start):
                    raise ValueError(
                        f"The report would overwrite {path}, which is not a report. Choose another name, or "
                        "remove the file first."
                    )
        elif os.path.exists(path):
            return
        # The report is written beside its place, and then moved there.
        tempfile.TemporaryFile(dir=os.path.dirname(os.path.realpath(path))).close()
        if not os.path.exists(path):
            open(path, "ab").close()
            os.remove(os.path.realpath(path))
    except OSError as error:
        raise ValueError(f"Cannot write the report to {path}: {error.strerror}.") from error
