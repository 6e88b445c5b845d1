"""Notice a table that was oversampled, whose rows are therefore not independent draws."""

import numpy as np
from numpy.typing import NDArray

from spurious.core.arrays import Floats, Rows

_MOST_ROWS, _MOST_CELLS = 20_000, 1_000_000
_FEWEST_REPEATED = 5
_LEAST_SHARE = 0.05  # Of the table. Fewer copies move an interval very little.
_FAR_COMMONER = 5
_MOST_IDS = 2


def copies_note(open_rows: Rows, shrink: Floats, table_rows: int) -> str | None:
    """Return a sentence if exact copies are far commoner than the columns' variety explains.

    `open_rows` are mapped, in single precision and random order, with the target last. This is
    a rule of thumb. A sample drawn with replacement from a small table looks the same, and its
    certificates are true of that table.
    """
    size = min(_MOST_ROWS, _MOST_CELLS // open_rows.shape[1])
    # Shrinking changes all of a long row's values, which would pass for variety.
    cells = open_rows[:size][shrink[:size] == 1].view(np.uint32)
    # A row number or an id differs even between copies.
    ids = np.flatnonzero(np.diff(np.sort(cells[:, :-1], axis=0), axis=0).all(axis=0))
    aside = ", ids aside" if 0 < len(ids) <= _MOST_IDS else ""
    cells = np.delete(cells, ids, axis=1) if aside else cells
    _, first, counts = np.unique(_keys(cells), return_index=True, return_counts=True)
    # Each repeated row counts once, so that one common row, such as all zeros, is no alarm.
    repeated, copied = np.count_nonzero(counts > 1), int(counts[counts > 1].sum())
    if (
        repeated < _FEWEST_REPEATED
        # A row's one copy is among those read with chance about len(cells) / table_rows.
        or copied / len(cells) < _LEAST_SHARE * len(cells) / table_rows
        or repeated < _FAR_COMMONER * _chance_pairs(cells, cells[first])
    ):
        return None
    return (
        f"Of {len(cells):,} training rows examined, {copied:,} have an exact copy among them"
        f"{aside}, far more than the columns' variety explains. If rows were oversampled or "
        "repeated, they are not independent draws and these certificates do not hold: fit on the "
        "original rows."
    )


def _chance_pairs(cells: NDArray[np.uint32], distinct: NDArray[np.uint32]) -> float:
    """Return a generous estimate of how many pairs of independent rows would be equal."""
    pairs = len(cells) * (len(cells) - 1) / 2
    if_unrelated = pairs
    for column in cells.T:
        if_unrelated *= _equal_pairs(column) / pairs
        if if_unrelated < 1:  # Too few to matter already.
            break
    # Related columns make more copies than that, but also near copies, as oversampling does not.
    same_features = _equal_pairs(_keys(distinct[:, :-1]))
    same_half = min(_equal_pairs(_keys(half)) for half in np.array_split(distinct, 2, axis=1))
    return max(if_unrelated, same_features, same_half)


def _keys(cells: NDArray[np.uint32]) -> NDArray[np.uint64]:
    """Hash each row's bits."""
    factors = np.random.default_rng(0).integers(2**64, size=cells.shape[1], dtype=np.uint64)
    keys: NDArray[np.uint64] = np.einsum("ij,j->i", cells, factors)
    return keys


def _equal_pairs(values: Rows) -> int:
    counts = np.unique(values, return_counts=True)[1]
    return int((counts * (counts - 1)).sum()) // 2
