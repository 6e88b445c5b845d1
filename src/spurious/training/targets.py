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
from spurious.training.stored import damaged, field, items, number

Label: TypeAlias = str | int | float | bool

_FARTHEST = 1e6  # In spreads.
_LARGEST = 1e300
_NORMAL_IQR = 1.349
MOST_CLASSES = 100
_MOST_NUMBERS = 30  # More whole numbers than this are amounts, unless declared to be codes.
_FLAGS = {"true", "false", "yes", "no"}


@dataclass(frozen=True)
class Sides:
    """The labels that a score's sign stands for. They come from the open rows alone."""

    positive: Label
    negative: Label
    yes_or_no: bool = dataclasses.field(default=False, compare=False)
    """Whether `encode` takes `y` for `Y`. Only training needs it, so it is not saved."""
    rest: bool = dataclasses.field(default=True, compare=False)
    """Whether `encode` takes any other class for the negative one. It is not saved either."""

    @classmethod
    def fit(
        cls,
        column: Column,
        open_rows: Indices,
        positive: object | None = None,
        missing: Sequence[str] = (),
        rest: bool = True,
    ) -> "Sides":
        """Name the classes, or refuse the column as a whole."""
        target = f"the target {quote(column.name)}"
        yes_or_no = _checked(column, open_rows, missing)
        texts, codes = column.distinct()
        # Other rows than the open ones can only cause a refusal.
        classes = ClassNames.seen(texts, codes if rest else codes[open_rows], yes_or_no)
        listing = list_few(classes.names, 5)
        if classes.count == 1:
            raise InputError(f"{target} has one class only, {listing}; two are needed")
        chosen = classes.later if positive is None else classes.find([as_text(positive)])[0]
        if chosen == NO_CLASS:
            raise InputError(
                f"{target} has {classes.count:,} classes ({listing}); choose one against the rest "
                f"with {option('positive')}, or predict a number with {option('loss', 'huber')}"
                + f", or every class with {option('loss', 'logistic')}"
                * (classes.count > 2)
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
        other = column.value(*rows.values()) if len(rows) == 1 else f"not {as_text(label)}"
        return cls(label, other, yes_or_no, rest)

    def encode(self, column: Column) -> Floats:
        """Return +1 for the positive class, −1 for the negative one and NaN for neither."""
        if self.rest:
            return np.where(_numbered(column, [self.positive], self.yes_or_no) == 0, 1.0, -1.0)
        return 2 * _numbered(column, [self.negative, self.positive], self.yes_or_no) - 1

    def decode(self, scores: Floats) -> NDArray[Any]:
        """Return the positive label where the score is above zero, else the negative."""
        return _as_array([self.negative, self.positive])[(np.asarray(scores) > 0).astype(np.intp)]

    def to_json(self) -> dict[str, Any]:
        return {"positive": _stored(self.positive), "negative": _stored(self.negative)}

    @classmethod
    def from_json(cls, record: object) -> "Sides":
        """Invert `to_json`, refusing a damaged record."""
        pair = [field(record, key, str, int, float, bool) for key in ("positive", "negative")]
        if len({category_key(as_text(label)) for label in pair} - {""}) < 2:
            raise damaged("negative")
        return cls(*pair)


@dataclass(frozen=True)
class Classes:
    """Three or more labels, one for each score of a row. They come from the open rows alone."""

    labels: tuple[Label, ...]
    yes_or_no: bool = dataclasses.field(default=False, compare=False)

    @classmethod
    def fit(
        cls, column: Column, open_rows: Indices, missing: Sequence[str] = (), coded: bool = False
    ) -> "Classes | Sides":
        """Name the open rows' classes, as `Sides` if they are two; or refuse the column.

        `coded` says that numbers are names, however many they are.
        """
        texts, codes = column.distinct()
        yes_or_no = says_yes_or_no(column, open_rows)
        names = ClassNames.seen(texts, codes[open_rows], yes_or_no).names
        if len(names) < 3:
            return Sides.fit(column, open_rows, None, missing, rest=len(names) < 2)
        _checked(column, open_rows, missing)
        values = numerals(list(names))
        numbers = values[np.isfinite(values)]
        numeric = 2 * len(numbers) > len(names)
        amounts = numeric and (len(names) > _MOST_NUMBERS or np.modf(numbers)[0].any())
        scattered = len(names) > max(len(open_rows) / 2, 0 if numeric else 10)
        if len(names) > MOST_CLASSES or ((amounts or scattered) and not coded):
            raise InputError(
                f"the target {quote(column.name)} has at least {len(names):,} values "
                f"({list_few(names, 5)}); predict a number with {option('loss', 'huber')}, choose "
                f"one class against the rest with {option('positive')} or, for up to "
                f"{MOST_CLASSES} classes, name the target in {option('categorical')}"
            )
        # Each class takes the spelling and the type of its first open row.
        ordered = np.sort(open_rows)
        first = np.unique(_numbered(column, names, yes_or_no)[ordered], return_index=True)[1]
        return cls(tuple(column.value(row) for row in ordered[first].tolist()), yes_or_no)

    def encode(self, column: Column) -> Floats:
        """Return each row's place among the labels, or silently NaN if it has none."""
        return _numbered(column, self.labels, self.yes_or_no)

    def decode(self, scores: Floats) -> NDArray[Any]:
        """Return the label with each row's largest score."""
        labels: NDArray[Any] = _as_array(self.labels)[scores.argmax(axis=1)]
        return labels

    def to_json(self) -> dict[str, Any]:
        return {"classes": [_stored(label) for label in self.labels]}

    @classmethod
    def from_json(cls, record: object) -> "Classes":
        """Invert `to_json`, refusing a damaged record."""
        labels = items(record, "classes", str, int, float, bool)
        if len({category_key(as_text(label)) for label in labels} - {""}) < max(3, len(labels)):
            raise damaged("classes")
        return cls(labels)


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


Target: TypeAlias = Sides | Classes | Scale


def _checked(column: Column, open_rows: Indices, missing: Sequence[str]) -> bool:
    """Refuse a column of classes that has gaps. Return whether it says yes or no."""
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
    # With two classes the marker is meant for the features, as 0 often is.
    if len({class_key(text, yes_or_no) for text in texts}) > 2:
        markers = {label_key(as_text(word)) for word in missing}
        _refuse_marked(column, np.array([key in markers for key in folded], bool)[codes])
    return yes_or_no


def _numbered(column: Column, labels: Sequence[Label], yes_or_no: bool) -> Floats:
    texts, codes = column.distinct()
    places = {class_key(as_text(label), yes_or_no): place for place, label in enumerate(labels)}
    return np.array([places.get(class_key(text, yes_or_no), np.nan) for text in texts], float)[
        codes
    ]


def _as_array(labels: Sequence[Label]) -> NDArray[Any]:
    if len(set(map(type, labels))) > 1 or isinstance(labels[0], str):
        return np.array(labels, dtype=object)
    array = np.array(labels)
    rounded = array.dtype.kind == "f" and isinstance(labels[0], int)  # As long integers are.
    return np.array(labels, dtype=object) if rounded else array


def _stored(label: Label) -> Label:
    return as_text(label) if label in (np.inf, -np.inf) else label  # Strict JSON has no infinity.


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
