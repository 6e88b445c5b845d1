"""Turn a target column into numbers, and scores back into the user's terms."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from spurious.core.arrays import Floats, Indices
from spurious.core.errors import InputError
from spurious.tables.numerals import MISSING, natural_order, numerals, sentinels
from spurious.tables.table import Column
from spurious.tables.text import category_key, label_key, quote, some, spell
from spurious.training.stored import damaged, field, number

Label: TypeAlias = str | int | float | bool

_FARTHEST = 1e6  # In spreads.
_LARGEST = 1e300
_NORMAL_IQR = 1.349
_SYNONYMS = {"1": "true", "0": "false", "true": "1", "false": "0"}


@dataclass(frozen=True)
class Classes:
    """Two classes, or one against the rest. Their names come from the open rows alone."""

    positive: Label
    negative: Label

    @classmethod
    def fit(
        cls,
        column: Column,
        open_rows: Indices,
        positive: object | None = None,
        missing: Sequence[str] = (),
    ) -> "Classes":
        """Name the classes, or refuse the column as a whole."""
        target = f"the target {quote(column.name)}"
        texts, codes = column.distinct()
        if "" in texts:
            raise _empty(column, codes == texts.index(""))
        keys = [category_key(text) for text in texts]
        folded = {key: label_key(key) for key in keys}
        ranks = zip(natural_order(list(folded.values())), folded, strict=True)
        classes = [key for _, key in sorted(ranks)]
        # `NA` can be a class among words, but among numbers or yes and no it is a gap.
        named = list(set(folded.values()) - MISSING - {"true", "false", "yes", "no"})
        if np.isfinite(numerals(named)).all():
            gaps = np.array([folded[key] in MISSING for key in keys], bool)[codes]
            if gaps.any():
                raise _empty(column, gaps)
        # With two classes the marker is meant for the features, as 0 often is.
        if len(classes) > 2:
            markers = {label_key(spell(word)) for word in missing}
            _refuse_marked(column, np.array([folded[key] in markers for key in keys], bool)[codes])
        shown = dict(zip(keys, texts, strict=True))
        listing = some([shown[key] for key in classes], 5)
        if len(classes) == 1:
            raise InputError(f"{target} has one class only, {listing}; two are needed")
        if positive is None and len(classes) > 2:
            raise InputError(
                f"{target} has {len(classes):,} classes ({listing}); choose one against the rest "
                "with --positive, or predict a number with --loss huber"
            )

        # Each class takes the spelling and the type of its first open row.
        labels: dict[str, Label] = {}
        ordered = np.sort(open_rows)
        for row in ordered[np.sort(np.unique(codes[ordered], return_index=True)[1])]:
            labels.setdefault(keys[codes[row]], column.value(row))
        chosen = classes[-1] if positive is None else category_key(spell(positive))
        alike = [key for key in classes if folded[key] == label_key(chosen)]
        chosen = alike[0] if len(alike) == 1 else chosen
        if chosen not in labels and _SYNONYMS.get(chosen) in labels and chosen not in shown:
            chosen = _SYNONYMS[chosen]
        if chosen not in shown:
            raise InputError(f"--positive {quote(positive)} is not in {target}: it has {listing}")
        others = [label for key, label in labels.items() if key != chosen]
        if chosen not in labels or not others:
            rare = next(key for key in (chosen, *classes) if key not in labels)
            raise InputError(
                f"class {quote(shown[rare])} of {target} is too rare: none of its rows fell among "
                f"the {len(open_rows):,} used for learning; add rows of that class"
            )
        rest = others[0] if len(others) == 1 else f"not {spell(labels[chosen])}"
        return cls(labels[chosen], rest)

    def encode(self, column: Column) -> Floats:
        """Return +1 for the positive class and −1 for anything else."""
        texts, codes = column.distinct()
        key = category_key(spell(self.positive))
        return np.array([1.0 if category_key(text) == key else -1.0 for text in texts])[codes]

    def decode(self, scores: Floats) -> NDArray[Any]:
        """Return the positive label where the score is above zero, else the negative."""
        pair = [self.negative, self.positive]
        alike = type(self.positive) is type(self.negative) and not isinstance(self.positive, str)
        labels = np.array(pair) if alike else np.array(pair, dtype=object)
        if labels.dtype.kind == "f" and isinstance(self.positive, int):
            labels = np.array(pair, dtype=object)  # NumPy would round these long integers.
        return labels[(np.asarray(scores) > 0).astype(np.intp)]

    def to_json(self) -> dict[str, Any]:
        # Strict JSON has no infinity.
        return {k: spell(v) if v in (np.inf, -np.inf) else v for k, v in asdict(self).items()}

    @classmethod
    def from_json(cls, record: object) -> "Classes":
        """Invert `to_json`, refusing a damaged record."""
        pair = [field(record, key, str, int, float, bool) for key in ("positive", "negative")]
        if len({category_key(spell(label)) for label in pair} - {""}) < 2:
            raise damaged("negative")
        return cls(*pair)


@dataclass(frozen=True)
class Scale:
    """The open rows' median and spread, which put a numeric target on a standard scale."""

    center: float
    spread: float

    @classmethod
    def fit(cls, column: Column, open_rows: Indices, missing: Sequence[str] = ()) -> "Scale":
        """Measure the target, or refuse the column as a whole.

        The spread is the interquartile range, scaled to be a normal law's standard deviation.
        If the middle half of the values are equal, it is the median distance of the others.
        """
        advice = "correct it, or predict classes with --loss logistic"
        values = column.checked(open_rows=open_rows, advice=advice).values
        if np.isnan(values).any():
            raise _empty(column, np.isnan(values))
        _refuse_marked(column, np.isin(values, sentinels([spell(word) for word in missing])))
        if not len(open_rows):
            raise InputError("there are too few rows to measure the target; add rows")
        if values.min() == values.max():
            raise InputError(
                f"the target {quote(column.name)} is {spell(values[0])} in every row; "
                "there is nothing to predict"
            )
        sample = np.clip(values[open_rows], -_LARGEST, _LARGEST)
        low, center, high = np.quantile(sample, [0.25, 0.5, 0.75]).tolist()
        distances = np.abs(sample[sample != center] - center)
        fallback = float(np.median(distances)) if len(distances) else 1.0
        return cls(center, (high - low) / _NORMAL_IQR or fallback)

    def encode(self, column: Column) -> Floats:
        """Standardise. Extreme values are clipped and unreadable ones are 0, silently."""
        with np.errstate(all="ignore"):
            standard = (column.reading().values - self.center) / self.spread
        return np.nan_to_num(np.clip(standard, -_FARTHEST, _FARTHEST))

    def decode(self, scores: Floats) -> Floats:
        """Return values in the target's units."""
        with np.errstate(over="ignore"):
            return np.nan_to_num(self.center + self.spread * np.asarray(scores, dtype=np.float64))

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, record: object) -> "Scale":
        """Invert `to_json`, refusing a damaged record."""
        return cls(number(record, "center"), number(record, "spread", positive=True))


def _refuse_marked(column: Column, marked: NDArray[np.bool_]) -> None:
    if marked.any():
        raise column.refusal(
            int(marked.argmax()),
            "is declared --missing; fill in or remove every row that has no target",
        )


def _empty(column: Column, where: NDArray[np.bool_]) -> InputError:
    return InputError(
        f"the target {quote(column.name)} is empty in data row {where.argmax() + 1:,}; "
        "fill in or remove every row that has no target"
    )
