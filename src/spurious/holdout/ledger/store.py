"""The holdout's file: its making, recognition and transactions (docs/reference/formats.md)."""

import os
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote

from spurious.core.errors import InputError, StorageError

VERSION = 1
_APPLICATION = int.from_bytes(b"spur")
_PATIENCE = 600  # Seconds to wait for other writers.
_NAP = 0.1  # Seconds that SQLite may wait at a time, during which Ctrl-C goes unheard.

_SCHEMA = f"""
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {VERSION};
CREATE TABLE fixed (key TEXT PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE models (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, digest BLOB NOT NULL,
    steering REAL NOT NULL, time TEXT NOT NULL
);
CREATE TABLE merits (
    model INTEGER PRIMARY KEY REFERENCES models, open BLOB NOT NULL, sealed BLOB NOT NULL
);
CREATE TABLE checks (
    position INTEGER PRIMARY KEY, model TEXT NOT NULL, against TEXT NOT NULL, bar REAL NOT NULL,
    loud_before INTEGER NOT NULL, last_loud_before INTEGER NOT NULL, quiet INTEGER NOT NULL,
    models_before INTEGER NOT NULL, time TEXT NOT NULL, UNIQUE (model, against, bar)
);
CREATE TABLE final (
    only INTEGER PRIMARY KEY CHECK (only = 1), model TEXT NOT NULL, against TEXT NOT NULL,
    value REAL NOT NULL, low REAL NOT NULL, high REAL NOT NULL, time TEXT NOT NULL
);
"""


def create(path: Path, fixed: dict[str, bytes]) -> None:
    """Make the file whole or not at all, readable by its owner only, and never over another."""
    refuse_existing(path)
    try:
        with tempfile.TemporaryDirectory(prefix=".spurious-", dir=path.parent) as folder:
            draft = Path(folder, "holdout")
            draft.parent.chmod(0o700)  # A umask can take away even the owner's rights.
            draft.touch(0o600)
            draft.chmod(0o600)
            with closing(_connect(draft)) as database:
                database.executescript(f"BEGIN; {_SCHEMA}")
                database.executemany("INSERT INTO fixed VALUES (?, ?)", fixed.items())
                database.execute("COMMIT")
            os.link(draft, path)  # Unlike a rename, this fails if the name has been taken.
    except (OSError, sqlite3.Error) as error:
        refuse_existing(path)
        raise StorageError(f"cannot create {path}: {getattr(error, 'strerror', error)}") from error


def refuse_existing(path: Path) -> None:
    # SQLite would play a leftover journal into a new file of the same name.
    for taken in (path, Path(f"{path}-journal")):
        if os.path.lexists(taken):
            raise InputError(f"{taken} exists, and a holdout is never overwritten; open it instead")


def recognise(path: Path) -> None:
    """Refuse a foreign, newer or truncated file without writing to it, as even recovery would."""
    if not path.is_file():
        raise InputError(f"there is no holdout at {path}; make one with `spurious holdout init`")
    try:
        with closing(sqlite3.connect(f"{_uri(path)}?immutable=1", uri=True)) as database:
            # Without locks, a write in progress looks like damage. This reads the header anyway.
            database.execute("PRAGMA writable_schema = ON")
            _check_format(database, path)
    except sqlite3.Error as error:
        raise InputError(f"{path} is not a readable holdout: {error}") from error
    with connection(path) as database, transaction(database, path, write=False):
        pass  # The file is ours, so it may be recovered, and then checked under a lock.


@contextmanager
def connection(path: Path) -> Iterator[sqlite3.Connection]:
    """Hold the file open, with no lock. SQLite refuses to write if another has taken its name."""
    try:
        with closing(_connect(path)) as database:
            yield database
    except (OSError, sqlite3.Error) as error:
        raise StorageError(f"cannot use {path}: {error}; no answer was given") from None


@contextmanager
def transaction(database: sqlite3.Connection, path: Path, *, write: bool) -> Iterator[None]:
    """Run the block atomically. When it has ended without an error, its writes are on disk.

    After an error, closing the connection rolls them back.
    """
    database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
    _check_format(database, path)
    _check_length(database, path)
    yield
    database.execute("COMMIT")


class _Patient(sqlite3.Connection):
    """Waits for a lock in short naps, between which Python handles signals."""

    def execute(self, sql: str, parameters: Any = (), /) -> sqlite3.Cursor:
        deadline = time.monotonic() + _PATIENCE
        while True:
            try:
                return super().execute(sql, parameters)
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise


def _connect(path: Path) -> sqlite3.Connection:
    database = sqlite3.connect(
        f"{_uri(path)}?mode=rw", uri=True, isolation_level=None, timeout=_NAP, factory=_Patient
    )
    # On macOS a plain fsync leaves the data in the drive's cache.
    database.execute("PRAGMA fullfsync = ON")
    # A commit is the journal's deletion, and only EXTRA makes that survive a power cut.
    database.execute("PRAGMA synchronous = EXTRA")
    return database


def _uri(path: PurePath) -> str:
    """`as_uri` would make a UNC path's server the URI's host, which SQLite refuses."""
    name = quote(os.fsencode(path.as_posix()), safe="/:")
    return f"file:///{name.removeprefix('/')}"


def _check_format(database: sqlite3.Connection, path: Path) -> None:
    if database.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION:
        raise InputError(f"{path} is not a holdout; make one with `spurious holdout init`")
    if (version := database.execute("PRAGMA user_version").fetchone()[0]) != VERSION:
        raise InputError(
            f"{path} has format version {version} and this release reads version {VERSION}; "
            "upgrade spurious"
        )


def _check_length(database: sqlite3.Connection, path: Path) -> None:
    # SQLite notices a missing page, but reads the missing end of one as zeros: as wrong scores.
    if path.stat().st_size % database.execute("PRAGMA page_size").fetchone()[0]:
        raise StorageError(f"{path} has been cut short or padded; use a whole copy of it")
