"""The holdout's records, read and written inside one transaction."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from spurious.checks.final_look import Interval
from spurious.checks.schedule import Schedule
from spurious.core.arrays import Floats, Indices
from spurious.core.errors import HoldoutClosed, InputError
from spurious.holdout import store
from spurious.holdout.design import Design
from spurious.tables.text import quote, some

_CHECK = "position, loud_before, last_loud_before, quiet, model, against, bar, models_before, time"


class Question(NamedTuple):
    """A claim as asked. With no model to be `against`, the bar is a score and not a margin."""

    model: str
    against: str
    bar: float


class Decision(NamedTuple):
    question: Question
    before: Schedule
    quiet: bool
    models_before: int
    time: str


def create(
    path: Path, design: Design, units: Indices, labels: Floats, ids: list[str] | None
) -> None:
    store.create(
        path,
        {
            "design": design.to_json().encode(),
            "units": units.astype("<i4").tobytes(),
            "labels": labels.astype("<f8").tobytes(),
            "ids": json.dumps(ids).encode(),
        },
    )


@contextmanager
def open_ledger(path: Path, *, write: bool = False) -> Iterator["Ledger"]:
    """Give the ledger for one transaction."""
    with open_file(path) as file, file.ledger(write=write) as ledger:
        yield ledger


@contextmanager
def open_file(path: Path) -> Iterator["File"]:
    with store.connection(path) as database:
        yield File(database, path)


class File:
    """One holdout through several transactions, between which others may use it."""

    def __init__(self, database: sqlite3.Connection, path: Path) -> None:
        self._database, self._path = database, path

    @contextmanager
    def ledger(self, *, write: bool = False) -> Iterator["Ledger"]:
        with store.transaction(self._database, self._path, write=write):
            yield Ledger(self._database)


class Ledger:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._run = database.execute
        self.design = Design.from_json(self._fixed("design").decode())

    def units(self) -> Indices:
        """Each row's unit. Those numbered below `design.open_units` are open."""
        return np.frombuffer(self._fixed("units"), "<i4").astype(np.intp)

    def labels(self) -> Floats:
        return np.frombuffer(self._fixed("labels"), "<f8")

    def ids(self) -> list[str] | None:
        ids: list[str] | None = json.loads(self._fixed("ids"))
        return ids

    def steering(self) -> dict[str, float]:
        return dict(self._run("SELECT name, steering FROM models ORDER BY id"))

    def model(self, name: str) -> tuple[bytes, float] | None:
        """Return the digest of a model's predictions, and its steering score."""
        query = "SELECT digest, steering FROM models WHERE name = ?"
        found: tuple[bytes, float] | None = self._run(query, [name]).fetchone()
        return found

    def add_model(self, name: str, digest: bytes, steering: float, merits: Floats) -> None:
        # Never compressed: the file's size would then depend on the sealed labels.
        parts = np.split(merits.astype(self._merit_type), [self.design.open_units])
        row = (name, digest, steering, _now())
        model = self._run("INSERT INTO models VALUES (NULL, ?, ?, ?, ?)", row).lastrowid
        self._run("INSERT INTO merits VALUES (?, ?, ?)", [model, *map(np.ndarray.tobytes, parts)])

    def values(self, model: str, against: str, part: Literal["open", "sealed"]) -> Floats:
        """Return a model's merit on each unit, less that of the one it is against, if any."""
        if against:
            return self.values(model, "", part) - self.values(against, "", part)
        query = f"SELECT {part} FROM merits JOIN models ON model = id WHERE name = ?"
        if (found := self._run(query, [model]).fetchone()) is None:
            known = some(list(self.steering())[::-1], 5) or "none yet"
            raise InputError(f"no model is named {quote(model)}; score it first (models: {known})")
        return np.frombuffer(found[0], self._merit_type).astype(np.float64)

    def decisions(self) -> list[Decision]:
        return self._decisions("ORDER BY position")

    def decision(self, question: Question) -> Decision | None:
        return next(
            iter(self._decisions("WHERE (model, against, bar) = (?, ?, ?)", question)), None
        )

    def schedule(self) -> Schedule:
        for last in self._decisions("ORDER BY position DESC LIMIT 1"):
            return last.before.after(quiet=last.quiet)
        return Schedule(self.design.failure_prob)

    def add_decision(self, question: Question, before: Schedule, *, quiet: bool) -> None:
        # The row is the same size either way, so not even a full disk can tell the outcome.
        self._run(
            f"INSERT INTO checks ({_CHECK}) SELECT ?, ?, ?, ?, ?, ?, ?, max(id), ? FROM models",
            [before.checks + 1, before.loud, before.last_loud, quiet, *question, _now()],
        )

    def final(self) -> tuple[str, str, Interval] | None:
        row = self._run("SELECT model, against, value, low, high FROM final").fetchone()
        return None if row is None else (row[0], row[1], Interval(*row[2:]))

    def add_final(self, model: str, against: str, look: Interval) -> None:
        row = (model, against, look.value, look.low, look.high, _now())
        self._run("INSERT INTO final VALUES (1, ?, ?, ?, ?, ?, ?)", row)

    def refuse_if_closed(self) -> None:
        if final := self.final():
            raise HoldoutClosed(
                f"the holdout was closed on {quote(final[0])}, and its sealed rows are spent; "
                "`status` shows the result, and further questions need new rows"
            )

    @property
    def _merit_type(self) -> str:
        return "u1" if self.design.binary else "<f8"

    def _decisions(self, clause: str, values: tuple[object, ...] = ()) -> list[Decision]:
        return [
            Decision(
                Question(*rest[:3]),
                Schedule(self.design.failure_prob, position - 1, loud, last_loud),
                bool(quiet),
                *rest[3:],
            )
            for position, loud, last_loud, quiet, *rest in self._run(
                f"SELECT {_CHECK} FROM checks {clause}", values
            )
        ]

    def _fixed(self, key: str) -> bytes:
        return bytes(self._run("SELECT value FROM fixed WHERE key = ?", [key]).fetchone()[0])


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
