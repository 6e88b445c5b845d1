"""Turn a target column into numbers, and scores back into the user's terms."""

import dataclasses
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from spurious.core.arrays import Floats, Indices
from spurious.core.errors import InputError, option
from spurious.tables.classes import NO_CLASS, ClassNames, class_key, says_yes_or_no
from spurious.tables.numerals import MISSING, numerals, sentinels
from spurious.tables.table import Column
from spurious.tables.text import as_text, category_key, label_key, list_few, quote
from spurious.training.stored import damaged, field, number

Label: TypeAlias = str | int | float | bool

_FARTHEST = 1e6  # In spreads.
_LARGEST = 1e300
_NORMAL_IQR = 1.349
_FLAGS = {"true", "false", "yes", "no"}


@dataclass(frozen=True)
class Sides:
    """The labels that a score's sign stands for. They come from the open rows alone."""

    positive: Label
    negative: Label
    yes_or_no: bool = dataclasses.field(default=False, compare=False)
    """Whether `encode` takes `y` for `Y`. Only training needs it, so it is not saved."""

    @classmethod
    def fit(
        cls,
        column: Column,
        open_rows: Indices,
        positive: object | None = None,
        missing: Sequence[str] = (),
    ) -> "Sides":
        """Name the classes, or refuse the column as a whole."""
        target = f"the target {quote(column.name)}"
        texts, codes = column.distinct()
        if "" in texts:
            raise _empty(column, codes == texts.index(""))
        folded = [label_key(text) for text in texts]
        # `NA` can be a class among words, but among numbers or yes and no it is a gap.
        if np.isfinite(numerals(list(set(folded) - MISSING - _FLAGS))).all():
            gaps = np.array([key in MISSING for key in folded], bool)[codes]
            if gaps.any():
                raise _empty(column, gaps)
        yes_or_no = says_yes_or_no(column, open_rows)
        classes = ClassNames.seen(texts, codes, yes_or_no)  # Other rows can only cause a refusal.
        # With two classes the marker is meant for the features, as 0 often is.
        if classes.count > 2:
            markers = {label_key(as_text(word)) for word in missing}
            _refuse_marked(column, np.array([key in markers for key in folded], bool)[codes])
        listing = list_few(classes.names, 5)
        if classes.count == 1:
            raise InputError(f"{target} has one class only, {listing}; two are needed")
        chosen = classes.later if positive is None else classes.find([as_text(positive)])[0]
        if chosen == NO_CLASS:
            raise InputError(
                f"{target} has {classes.count:,} classes ({listing}); choose one against the rest "
                f"with {option('positive')}, or predict a number with {option('loss', 'huber')}"
                if positive is None
                else f"{option('positive')} {quote(positive)} is not in {target}: it has {listing}"
            )

        # Each class takes the spelling and the type of its first open row.
        ordered = np.sort(open_rows)
        shown, first = np.unique(classes.encode(column)[ordered], return_index=True)
        rows = dict(zip(shown.tolist(), ordered[first].tolist(), strict=True))
        if chosen not in rows or len(rows) == 1:
            rare = next(place for place in (chosen, *range(classes.count)) if place not in rows)
            raise InputError(
                f"class {quote(classes.names[rare])} of {target} is too rare: none of its rows "
                f"fell among the {len(open_rows):,} used for learning; add rows of that class"
            )
        label = column.value(rows.pop(chosen))
        rest = column.value(*rows.values()) if len(rows) == 1 else f"not {as_text(label)}"
        return cls(label, rest, yes_or_no)

    def encode(self, column: Column) -> Floats:
        """Return +1 for the positive class and −1 for anything else."""
        texts, codes = column.distinct()
        key, *keys = (class_key(text, self.yes_or_no) for text in [as_text(self.positive), *texts])
        return np.array([1.0 if other == key else -1.0 for other in keys])[codes]

    def decode(self, scores: Floats) -> NDArray[Any]:
        """Return the positive label where the score is above zero, else the negative."""
        pair = [self.negative, self.positive]
        alike = type(self.positive) is type(self.negative) and not isinstance(self.positive, str)
        labels = np.array(pair) if alike else np.array(pair, dtype=object)
        if labels.dtype.kind == "f" and isinstance(self.positive, int):
            labels = np.array(pair, dtype=object)  # NumPy would round these long integers.
        return labels[(np.asarray(scores) > 0).astype(np.intp)]

    def to_json(self) -> dict[str, Any]:
        pair = {"positive": self.positive, "negative": self.negative}
        # Strict JSON has no infinity.
        return {k: as_text(v) if v in (np.inf, -np.inf) else v for k, v in pair.items()}

    @classmethod
    def from_json(cls, record: object) -> "Sides":
        """Invert `to_json`, refusing a damaged record."""
        pair = [field(record, key, str, int, float, bool) for key in ("positive", "negative")]
        if len({category_key(as_text(label)) for label in pair} - {""}) < 2:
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
        advice = f"correct it, or predict classes with {option('loss', 'logistic')}"
        values = column.checked(open_rows=open_rows, advice=advice).values
        if np.isnan(values).any():
            raise _empty(column, np.isnan(values))
        _refuse_marked(column, np.isin(values, sentinels([as_text(word) for word in missing])))
        if not len(open_rows):
            raise InputError("there are too few rows to measure the target; add rows")
        if values.min() == values.max():
            raise InputError(
                f"the target {quote(column.name)} is {as_text(values[0])} in every row; "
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
            f"is declared {option('missing')}; fill in or remove every row that has no target",
        )


def _empty(column: Column, where: NDArray[np.bool_]) -> InputError:
    return InputError(
        f"the target {quote(column.name)} is empty in data row {where.argmax() + 1:,}; "
        "fill in or remove every row that has no target"
    )
