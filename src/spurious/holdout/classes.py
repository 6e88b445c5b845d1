"""A holdout's classes, and how labels and predictions are matched to them by name."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from spurious.core.arrays import Indices
from spurious.core.errors import InputError
from spurious.tables.numerals import natural_order
from spurious.tables.table import Column
from spurious.tables.text import label_key, quote, some, spell, unguarded

NO_CLASS = -1
_FLAGS = {"true": "1", "false": "0"}
_FEW_ROWS = 20


@dataclass(frozen=True)
class ClassNames:
    """Declared classes or else those of the open rows. No sealed label has a say in them."""

    names: tuple[str, ...] = ()
    open_ended: bool = False
    """Whether the open rows suggest that there are classes which they do not show."""
    positive: int = NO_CLASS

    @classmethod
    def of(
        cls,
        labels: Column,
        open_rows: Indices,
        declared: Sequence[object] | None,
        positive: object,
    ) -> "ClassNames":
        texts, codes = labels.distinct()
        if len({_key(text) for text in texts}) == 1 and (declared is None or len(texts) == 1):
            raise InputError(f"the labels have one class only, {quote(texts[0])}; two are needed")
        if declared is None:
            seen = [texts[code] for code in codes[open_rows]]
            open_ended = len(seen) < _FEW_ROWS or 1 in Counter(map(_key, seen)).values()
            classes = cls(_sorted({_key(text): text for text in seen}.values()), open_ended)
        else:
            listed = isinstance(declared, Iterable) and not isinstance(declared, str)
            names = tuple(map(spell, declared if listed else [declared]))
            if len(set(names) - {""}) < max(2, len(names)):
                raise InputError(f"--classes needs two or more different names, not {some(names)}")
            classes = cls(_sorted(names) if isinstance(declared, set | frozenset) else names)
            if NO_CLASS in (found := classes.find(texts)):
                stranger = quote(texts[found.index(NO_CLASS)])
                raise InputError(f"the label {stranger} is not among the classes {some(names)}")
        return replace(classes, positive=classes._positive(positive))

    @property
    def count(self) -> int:
        return len(self.names)

    def find(self, texts: Sequence[str]) -> list[int]:
        """Match exactly or, where that leaves no doubt, whatever the case and with 1.0 as 1."""
        exact = {name: index for index, name in enumerate(self.names)}
        loose: dict[str, int] = {}
        for index, key in enumerate(map(_key, self.names)):
            loose[key] = NO_CLASS if key in loose else index
        return [exact.get(text, loose.get(_key(text), NO_CLASS)) for text in texts]

    def encode(self, column: Column) -> Indices:
        """Number each cell's class. An unnamed class gets a digest, from `count` upwards.

        Storing the names that only sealed rows have would let the file's size count them.
        """
        texts, codes = column.distinct()
        numbers = [
            self.count + _digest(text) if index == NO_CLASS else index
            for text, index in zip(texts, self.find(texts), strict=True)
        ]
        return np.array(numbers, np.intp)[codes]

    def _positive(self, positive: object) -> int:
        if positive is None:
            pair = self.names
            return pair.index(max(pair, key=_order)) if len(pair) == 2 else NO_CLASS
        (index,) = self.find([spell(positive)])
        if self.count != 2 or not 0 <= index < 2:
            raise InputError(
                f"--positive {quote(positive)} must be one of exactly two classes, but they are "
                f"{some(self.names)}; see --classes"
            )
        return index


def _key(text: str) -> str:
    key = label_key(unguarded(text))
    return _FLAGS.get(key, key)


def _digest(text: str) -> int:
    """48 bits, which a float64 holds exactly."""
    return int.from_bytes(hashlib.sha256(_key(text).encode(errors="replace")).digest()[:6])


def _sorted(names: Iterable[str]) -> tuple[str, ...]:
    """Order classes as scikit-learn orders its columns: numbers by value, words by code point."""
    by_text = sorted(names)
    words = any(_order(name)[0] for name in by_text)
    return tuple(by_text if words else sorted(by_text, key=_order))


def _order(text: str) -> tuple[bool, float, str]:
    return natural_order([_key(text)])[0]
