"""Queries under one-time pads, on rows that are (user, key) pairs (docs/theory/lower-bounds.md).

Anyone may evaluate them on any row, but only a user's true key gives that user's true value.
So an oracle learns nothing from them about users outside its sample.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spurious.core.arrays import Floats, Rows, frozen
from spurious.core.errors import InputError
from spurious.core.query import Query
from spurious.lab.fingerprint.kernel import Signs, Words, decrypt, decrypted_mean, pad_words

_TOP_LEVEL = 0xFFFF


@dataclass(frozen=True, eq=False, init=False)
class PaddedSigns(Query):
    """A sign for each user, flipped by bit `time` of the user's pad; 0 for an accused user.

    Nothing is kept under the pad of an accused user, or an oracle could still read it.
    """

    cipher: Signs
    time: int

    def __init__(self, cipher: Signs, time: int) -> None:
        fields = self.__dict__  # As in Answer: this runs once a round.
        fields["cipher"], fields["time"] = cipher, time

    def values(self, rows: Rows) -> Floats:
        return decrypt(self.cipher, self.time, _pairs(rows))[:, None]

    def mean(self, rows: Rows) -> Floats:
        return decrypted_mean(self.cipher, self.time, _pairs(rows))


@dataclass(frozen=True, eq=False)
class PaddedLevels(Query):
    """A number in [−1, 1] for each user, as 16 bits under pad word 0, which no sign uses."""

    cipher: NDArray[np.uint16]

    @classmethod
    def hiding(cls, values: Floats, keys: Words) -> "PaddedLevels":
        levels = np.rint((values + 1) * (_TOP_LEVEL / 2)).astype(np.uint16)
        return cls(frozen(levels ^ pad_words(keys, 0).astype(np.uint16)))

    def values(self, rows: Rows) -> Floats:
        users, keys = _pairs(rows).T.copy()
        levels = self.cipher.take(users.astype(np.intp), mode="clip")
        levels ^= pad_words(keys, 0).astype(np.uint16)
        values: Floats = levels[:, None] * (2 / _TOP_LEVEL) - 1
        return values


@dataclass(frozen=True, eq=False)
class PaddedBatch(Query):
    """k queries in factored form: query j on a user of block i is matrix[j, i] times its sign."""

    matrix: Floats
    signs: PaddedSigns

    def values(self, rows: Rows) -> Floats:
        table: Floats = self.signs.values(rows) * self.matrix.T[self._blocks(rows)]
        return table

    def moments(self, rows: Rows) -> tuple[Floats, float]:
        signs = self.signs.values(rows)[:, 0]
        sums = np.bincount(self._blocks(rows), signs, minlength=self.matrix.shape[1])
        active = np.count_nonzero(signs) / len(rows)
        return np.vecdot(self.matrix, sums) / len(rows), float(self.dimension * active)

    def _blocks(self, rows: Rows) -> NDArray[np.intp]:
        blocks = self.matrix.shape[1]
        size = len(self.signs.cipher) // blocks
        return np.asarray(np.minimum(rows[:, 0] // size, blocks - 1), np.intp)


def _pairs(rows: Rows) -> Rows:
    if rows.dtype != np.uint64 or rows.shape[1:] != (2,):
        raise InputError(
            f"rows must be (user, key) pairs of uint64, not {rows.dtype} of shape {rows.shape}"
        )
    return rows
