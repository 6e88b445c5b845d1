"""The rows' ids: storing them, and joining predictions on them. They stay in Arrow throughout."""

import json
import re
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from spurious.core.arrays import Indices
from spurious.core.errors import InputError, option
from spurious.tables.frames import as_column
from spurious.tables.table import Column
from spurious.tables.text import list_few

Ids: TypeAlias = "pa.LargeStringArray"

MOST_BYTES = 900_000_000  # SQLite holds no value of 10⁹ bytes.
SEVERAL_RUNS = (
    f"; choose rows with {option('select')}, or average scores of your own with {option('repeats')}"
)
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d [\d:.]+[-+]\d\d")
_BETWEEN = '", "'


def index_of(data: Any) -> Column | None:
    """Return a pandas object's index, unless it is just 0, 1, 2, ... or cannot serve as ids."""
    if not hasattr(data, "iloc") or data.index.nlevels > 1 or not data.index.is_unique:
        return None
    return None if is_numbered(data) else as_column(data.index, "the index")


def is_numbered(data: Any) -> bool:
    integers = hasattr(data, "iloc") and data.index.dtype.kind == "i"
    return integers and np.array_equal(data.index, np.arange(len(data)))


def row_numbers(rows: int) -> Ids:
    """The ids of a holdout that was made without any."""
    return as_column(np.arange(rows), "id").strings()


def pack(ids: "Ids | None") -> NDArray[np.uint8]:
    return np.frombuffer(b"null" if ids is None else to_json(ids), np.uint8)


def unpack(stored: NDArray[np.uint8]) -> "Ids | None":
    return from_json(stored.tobytes())


def to_json(ids: Ids) -> bytes:
    """Write a JSON list, or refuse one that the file could not hold."""
    _require_room(pc.sum(pc.binary_length(ids)).as_py() + len(_BETWEEN) * len(ids))
    if pc.any(pc.match_substring_regex(ids, r'["\\\x00-\x1f]')).as_py():
        stored = json.dumps(ids.to_pylist(), ensure_ascii=False).encode()
        _require_room(len(stored))
        return stored
    listed = pa.LargeListArray.from_arrays([0, len(ids)], ids)
    joined = pc.binary_join(listed, pa.scalar(_BETWEEN, pa.large_string()))
    return b"".join([b'["', joined[0].as_buffer(), b'"]'])


def from_json(stored: bytes) -> "Ids | None":
    if stored == b"null":
        return None
    if b"\\" in stored:
        return pa.array(json.loads(stored), pa.large_string())
    # With nothing escaped, every quote is the start or the end of an id.
    inside = pa.py_buffer(np.array([2, len(stored) - 2], np.int64))
    whole = pa.LargeStringArray.from_buffers(1, inside, pa.py_buffer(stored))
    return pc.split_pattern(whole, _BETWEEN).values


def refuse_repeats(ids: Ids, advice: str = "") -> None:
    if len(pc.unique(ids)) < len(ids):
        names, counts = pc.value_counts(ids).flatten()
        repeated = list_few(names.filter(pc.greater(counts, 1)), 5)
        raise InputError(f"each id must occur once, but these repeat: {repeated}{advice}")


def places(given: Ids, known: Ids) -> Indices | None:
    """Return each known id's place among the given ones, if those are the same in some order."""
    if len(given) != len(known):
        return None
    if given.equals(known):
        return np.arange(len(known))
    # The known ids differ, so if each is found then none is given twice.
    found = pc.index_in(known, value_set=given)
    return None if found.null_count else np.from_dlpack(found).astype(np.intp)


def join(given: Ids, known: Ids, advice: str) -> Indices:
    """Return `places`, or refuse, naming a few of the ids at fault."""
    if (order := places(given, known)) is not None:
        return order
    refuse_repeats(given, SEVERAL_RUNS)
    missing = _lacking(known, given)
    # The CSV files that we write put a `'` before what a spreadsheet would run.
    bare = pc.replace_substring_regex(given, r"^'([-=+@])", r"\1")
    if len(missing) and not bare.equals(given):
        return join(bare, known, advice)
    # Format 1 holds the time zones of Parquet as `+00`, which are now spelt `+00:00`.
    zoned = _MOMENT.fullmatch(known[0].as_py())
    if (
        zoned
        and (order := places(pc.replace_substring_regex(given, ":00$", ""), known)) is not None
    ):
        return order
    refuse_unmatched(missing, _lacking(given, known), advice)
    raise AssertionError("unequal lists of distinct ids must differ in some id")


def refuse_unmatched(missing: Ids, unknown: Ids, advice: str = "") -> None:
    faults = [
        f"{len(ids):,} {fault} ({list_few(ids, 3)})"
        for fault, ids in [("missing", missing), ("unknown", unknown)]
        if len(ids)
    ]
    if faults:
        raise InputError(f"the ids must be exactly the holdout's: {'; '.join(faults)}{advice}")


def among(ids: Ids, others: Ids) -> Ids:
    """Return the ids that the others hold too, even if one side has made 1000 into 1000.0."""
    bare, known = (pc.replace_substring_regex(x, r"^(-?\d+)\.0+$", r"\1") for x in (ids, others))
    return ids.filter(pc.is_in(bare, value_set=known))


def _lacking(ids: Ids, others: Ids) -> Ids:
    return ids.filter(pc.invert(pc.is_in(ids, value_set=others)))


def _require_room(size: int) -> None:
    if size > MOST_BYTES:
        raise InputError(
            f"the ids take {size:,} bytes, past the limit of {MOST_BYTES:,}; use shorter ids"
        )
