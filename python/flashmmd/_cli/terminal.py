"""Output that survives a closed pipe and a narrow encoding, and that a file's content cannot steer."""

import contextlib
import io
import os
import re
import sys
from collections.abc import Iterator
from typing import TextIO

# Control characters but the line feed, and the marks that reverse the direction of text.
_STEERING = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def _write(stream: TextIO | None, text: str) -> None:
    if stream is None:
        return
    text = _STEERING.sub(lambda found: ascii(found[0])[1:-1], text)
    encoding = stream.encoding or "utf-8"
    try:
        stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
        stream.flush()
    except OSError as error:
        # Otherwise Python fails again when it flushes the stream at exit.
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
        if not isinstance(error, BrokenPipeError):
            raise


class _Guarded(io.TextIOBase):
    def __init__(self, stream: TextIO | None) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        _write(self._stream, text)
        return len(text)


@contextlib.contextmanager
def guarded_output() -> Iterator[None]:
    with contextlib.redirect_stdout(_Guarded(sys.stdout)):
        yield


def write_error(text: str) -> None:
    with contextlib.suppress(OSError):  # there is nowhere left to report it
        _write(sys.stderr, text)


def complain(message: str) -> None:
    """As one line."""
    write_error(f"flashmmd: {' '.join(message.splitlines())}\n")
