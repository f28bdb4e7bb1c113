"""A monitor's file. It is one SQLite database, so each change is atomic and processes take turns."""

import contextlib
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from . import records
from .records import Damaged, Row
from .state import Check, State

VERSION = 1
_APPLICATION_ID = int.from_bytes(b"fMMD", "big")
_WAIT_SECONDS = 60  # A process waits this long for its turn.
_CONTENT = "record BLOB NOT NULL, numbers BLOB NOT NULL, crc INTEGER NOT NULL"
_TABLES = (
    f"CREATE TABLE fit (id INTEGER PRIMARY KEY, {_CONTENT})",
    f"CREATE TABLE windows (id INTEGER PRIMARY KEY, {_CONTENT})",
    f"CREATE TABLE checks (id INTEGER PRIMARY KEY, fit TEXT, digest TEXT, {_CONTENT}, UNIQUE (fit, digest))",
)
# SQLite words these troubles of the machine so. Its other errors are about the file's content.
_TROUBLES = re.compile("is full|is locked|readonly|I/O error|unable to open|permission denied|too big")


class Store:
    """One transaction on an open file."""

    def __init__(self, connection: Any) -> None:
        self._run = connection.execute

    def _rows(self, table: str, condition: str = "1", *values: str) -> list[Row]:
        query = f"SELECT record, numbers, crc FROM {table} WHERE {condition} ORDER BY id"
        rows = []
        for record, numbers, crc in self._run(query, values).fetchall():
            if not (type(record) is type(numbers) is bytes and crc == _crc(row := Row(record, numbers))):
                raise Damaged(f"a row of the table {table} fails its checksum")
            rows.append(row)
        return rows

    def _fit(self) -> Row:
        if len(rows := self._rows("fit")) != 1:
            raise Damaged(f"the table fit has {len(rows)} rows")
        return rows[0]

    def state(self) -> State:
        return records.state_of(self._fit(), self._rows("windows"))

    def checks(self, state: State) -> list[Check]:
        return [records.check_of(row, state) for row in self._rows("checks", "fit = ?", state.settings.fit)]

    def has_fit(self) -> bool:
        return bool(self._rows("fit"))

    def holds(self, state: State) -> bool:
        """Return whether the file has this fit, perhaps with other accepted windows."""
        return self.has_fit() and records.settings_of(self._fit()).fit == state.settings.fit

    def replace(self, state: State) -> None:
        """Write another fit. The log keeps the checks of earlier ones."""
        self._run("DELETE FROM fit")
        self._run("DELETE FROM windows")
        self._insert("fit", [records.fit_row(state)])
        self.append(state, 0)

    def append(self, state: State, start: int) -> None:
        """Write the history's windows from this one on."""
        self._insert("windows", map(records.window_row, state.history.windows[start:]))

    def log(self, state: State, check: Check) -> None:
        """Record a check, unless that window has one."""
        row, key = records.check_row(check), (state.settings.fit, check.digest)
        self._run("INSERT OR IGNORE INTO checks VALUES (NULL, ?, ?, ?, ?, ?)", (*key, *row, _crc(row)))

    def _insert(self, table: str, rows: Iterable[Row]) -> None:
        for row in rows:
            self._run(f"INSERT INTO {table} VALUES (NULL, ?, ?, ?)", (*row, _crc(row)))


def _crc(row: Row) -> int:
    return zlib.crc32(row.numbers, zlib.crc32(row.record))


@contextlib.contextmanager
def opened(path: str, writes: bool = False, creates: bool = False) -> Iterator[Store]:
    """Yield the file. All that is written to it is kept if the block ends well, and otherwise nothing is."""
    import sqlite3  # Some builds of Python lack it, and only this needs it.

    if not creates and not os.path.exists(path):
        raise FileNotFoundError(f"There is no monitor at {path}. Fit one and save it there first.")
    if os.path.exists(path) and not os.path.isfile(path):
        raise ValueError(f"{path} is not a file, but a monitor is kept in one. Choose another path.")
    address = f"{Path(path).absolute().as_uri()}?mode={'rwc' if creates else 'rw'}"
    try:
        with contextlib.closing(
            sqlite3.connect(address, uri=True, timeout=_WAIT_SECONDS, isolation_level=None)
        ) as connection:
            connection.execute("PRAGMA synchronous = EXTRA")
            connection.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
            _prepare(connection, path, creates)
            yield Store(connection)
            connection.execute("COMMIT")
    except (sqlite3.Error, Damaged, UnicodeDecodeError) as error:  # SQLite quotes damaged text in its errors.
        if isinstance(error, sqlite3.Error) and _TROUBLES.search(str(error)):
            action = "write to" if writes else "read"
            raise OSError(f"Cannot {action} {path}: {error}. Nothing in it was changed.") from error
        if "not a database" in str(error):
            raise _foreign(path) from None
        raise ValueError(
            f"{path} is damaged: {error}. Restore it from a backup, or remove it and fit the monitor again."
        ) from None


def _foreign(path: str) -> ValueError:
    return ValueError(
        f"{path} is not a monitor's file. Check the path. Saving replaces no other kind of file."
    )


def _prepare(connection: Any, path: str, creates: bool) -> None:
    """Make the tables of a new file, or check that an old one is whole and of a known version."""
    (application,), (version,) = (
        connection.execute(f"PRAGMA {name}").fetchone() for name in ("application_id", "user_version")
    )
    if application == _APPLICATION_ID and version > VERSION:
        raise ValueError(
            f"{path} has version {version} of the monitor's format, but this release of flashmmd reads only "
            f"up to version {VERSION}. Upgrade flashmmd."
        )
    schema = connection.execute("SELECT type, sql FROM sqlite_master").fetchall()
    if creates and not (application or version or schema or os.path.getsize(path)):
        for statement in (
            f"PRAGMA application_id = {_APPLICATION_ID}",
            f"PRAGMA user_version = {VERSION}",
            *_TABLES,
        ):
            connection.execute(statement)
        return
    if application != _APPLICATION_ID:
        raise _foreign(path)
    if (
        version < 1
        or not set(_TABLES) <= {sql for _, sql in schema}
        or any(k == "trigger" for k, _ in schema)
    ):
        raise Damaged("its tables are not those of a monitor")
    if (report := connection.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
        raise Damaged(report.splitlines()[-1])
