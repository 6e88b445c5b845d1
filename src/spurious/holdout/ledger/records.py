"""The holdout's records, read and written inside one transaction."""

import json
import sqlite3
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spurious.checks.schedule import Schedule
from spurious.core.arrays import Floats, Indices
from spurious.core.errors import HoldoutClosed, InputError
from spurious.holdout.ledger import store
from spurious.holdout.settings import Hints, Labels, Settings
from spurious.tables.text import list_few, quote

_CHECK = "position, loud_before, last_loud_before, quiet, model, against, bar, models_before, time"
_SHARE = struct.Struct("<d")


class Question(NamedTuple):
    """A claim as asked. With no model to be `against`, the bar is a score and not a margin."""

    model: str
    against: str
    bar: float


class Decision(NamedTuple):
    question: Question
    before: Schedule
    certified: bool
    models_before: int
    time: str


class Final(NamedTuple):
    """The final look: a model's metric or, if it is `against` another, its gain."""

    model: str
    against: str
    value: float
    low: float
    high: float


class Model(NamedTuple):
    digest: bytes
    steering: float


def create(
    path: Path, settings: Settings, hints: Hints, units: Indices, labels: Labels, ids: bytes
) -> None:
    fixed = {
        "design": settings.to_json().encode(),
        "hints": json.dumps(hints._asdict()).encode(),
        "units": units.astype("<i4").tobytes(),
        "labels": labels.values.astype("<f8").tobytes(),
        "ids": ids,
    }
    if labels.open_clipped is not None:
        fixed["clipped labels"] = np.packbits(labels.open_clipped).tobytes()
    store.create(path, fixed)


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
        self.settings = Settings.from_json(self._fixed("design").decode())

    def units(self) -> Indices:
        """Each row's unit. Those numbered below `settings.open_units` are open."""
        return np.frombuffer(self._fixed("units"), "<i4").astype(np.intp)

    def labels(self) -> Floats:
        return np.frombuffer(self._fixed("labels"), "<f8")

    def ids(self) -> bytes:
        """The rows' ids, as JSON."""
        return self._fixed("ids")

    def hints(self) -> Hints:
        return Hints(**json.loads(self._fixed("hints") or "{}"))

    def clipped_labels(self, open_rows: int) -> NDArray[np.bool_]:
        """Which of the open rows' labels are recorded as clipped."""
        bits = np.frombuffer(self._fixed("clipped labels").ljust(open_rows // 8 + 1, b"\0"), "u1")
        return np.unpackbits(bits, count=open_rows).astype(bool)

    def clipped(self, *names: str) -> dict[str, float | None]:
        """Return the share of the open rows clipped for each model; None if it is not recorded."""
        query = "SELECT value FROM models JOIN fixed ON key = 'clipped ' || id WHERE name = ?"
        found = {name: self._run(query, [name]).fetchone() for name in names if name}
        return {name: row and _SHARE.unpack(row[0])[0] for name, row in found.items()}

    def steering(self) -> dict[str, float]:
        return dict(self._run("SELECT name, steering FROM models ORDER BY id"))

    def model(self, name: str) -> Model | None:
        row = self._run("SELECT digest, steering FROM models WHERE name = ?", [name]).fetchone()
        return None if row is None else Model(*row)

    def add_model(
        self, name: str, digest: bytes, steering: float, scaled_scores: Floats, clipped: float = 0.0
    ) -> None:
        # Never compressed: the file's size would then depend on the sealed labels.
        parts = np.split(scaled_scores.astype(self._score_type), [self.settings.open_units])
        row = (name, digest, steering, _now())
        model = self._run("INSERT INTO models VALUES (NULL, ?, ?, ?, ?)", row).lastrowid
        self._run("INSERT INTO merits VALUES (?, ?, ?)", [model, *map(np.ndarray.tobytes, parts)])
        self._run("INSERT INTO fixed VALUES (?, ?)", [f"clipped {model}", _SHARE.pack(clipped)])

    def values(self, model: str, against: str, part: Literal["open", "sealed"]) -> Floats:
        """Return a model's scaled score on each unit, less that of any that it is against."""
        if against:
            return self.values(model, "", part) - self.values(against, "", part)
        query = f"SELECT {part} FROM merits JOIN models ON model = id WHERE name = ?"
        if (found := self._run(query, [model]).fetchone()) is None:
            known = list_few(list(self.steering())[::-1], 5) or "none yet"
            raise InputError(f"no model is named {quote(model)}; score it first (models: {known})")
        return np.frombuffer(found[0], self._score_type).astype(np.float64)

    def decisions(self) -> list[Decision]:
        return self._decisions("ORDER BY position")

    def decision(self, question: Question) -> Decision | None:
        return next(
            iter(self._decisions("WHERE (model, against, bar) = (?, ?, ?)", question)), None
        )

    def schedule(self) -> Schedule:
        for last in self._decisions("ORDER BY position DESC LIMIT 1"):
            return last.before.after(certified=last.certified)
        return Schedule(self.settings.failure_prob)

    def add_decision(self, question: Question, before: Schedule, *, certified: bool) -> None:
        # The row is the same size either way, so not even a full disk can tell the outcome.
        self._run(
            f"INSERT INTO checks ({_CHECK}) SELECT ?, ?, ?, ?, ?, ?, ?, max(id), ? FROM models",
            [
                before.checks + 1,
                before.undecided,
                before.last_undecided,
                certified,
                *question,
                _now(),
            ],
        )

    def final(self) -> Final | None:
        row = self._run("SELECT model, against, value, low, high FROM final").fetchone()
        return None if row is None else Final(*row)

    def add_final(self, final: Final) -> None:
        self._run("INSERT INTO final VALUES (1, ?, ?, ?, ?, ?, ?)", [*final, _now()])

    def refuse_if_closed(self) -> None:
        if final := self.final():
            raise HoldoutClosed(
                f"the holdout was closed on {quote(final.model)}, and its sealed rows are spent; "
                "`status` shows the result, and further questions need new rows"
            )

    @property
    def _score_type(self) -> str:
        return "u1" if self.settings.binary else "<f8"

    def _decisions(self, clause: str, values: tuple[object, ...] = ()) -> list[Decision]:
        return [
            Decision(
                Question(*rest[:3]),
                Schedule(self.settings.failure_prob, position - 1, undecided, last_undecided),
                bool(certified),
                *rest[3:],
            )
            for position, undecided, last_undecided, certified, *rest in self._run(
                f"SELECT {_CHECK} FROM checks {clause}", values
            )
        ]

    def _fixed(self, key: str) -> bytes:
        row = self._run("SELECT value FROM fixed WHERE key = ?", [key]).fetchone()
        return b"" if row is None else bytes(row[0])


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
