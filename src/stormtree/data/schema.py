"""What a model's columns are called and what they hold."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from stormtree.base.errors import StormtreeError

NUMERIC = "numeric"
CATEGORICAL = "categorical"
MAX_FEATURES = 10_000
# A type that a file may declare. Such a column holds categories or dates, and never numbers.
TEXT = "text"
# The types of a column of dates, each with the order in which it takes 01/02/03
DATE = "date"
DATE_ORDERS = {DATE: "", "dmy": "dmy", "mdy": "mdy", "ymd": "ymd"}
UNKNOWN_TYPE = f"a column's type is {NUMERIC}, {CATEGORICAL} or {DATE}"


def date_features(column: str) -> dict[str, str]:
    """What is learned from a date: the time itself, its hour and its weekday."""
    return {column: NUMERIC, f"hour({column})": NUMERIC, f"weekday({column})": CATEGORICAL}


def usual_id(names: Collection[str]) -> str:
    return next((name for name in ("id", "Id", "ID") if name in names), "id")


@dataclass(frozen=True)
class Schema:
    features: tuple[str, ...]
    kinds: tuple[str, ...]
    target: str
    id: str = "id"
    # A column that was ignored after learning began is still a feature, missing in every row.
    ignored: tuple[str, ...] = ()
    # Every column in the order of the file that the schema came from, for CSV messages.
    order: tuple[str, ...] = ()
    regression: bool = False
    # Each column of dates, with its type. Its `date_features` are among the features.
    dates: tuple[tuple[str, str], ...] = ()
    # The columns that came from a source with nulls of its own, so that text such as NA is a value
    verbatim: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        if len(self.features) > MAX_FEATURES:
            raise StormtreeError(f"{len(self.features):,} features; the limit is {MAX_FEATURES:,}")
        if len(self.kinds) != len(self.features) or set(self.kinds) - {NUMERIC, CATEGORICAL}:
            raise StormtreeError(f"each feature must be {NUMERIC} or {CATEGORICAL}")

    def with_columns(self, types: Mapping[str, str]) -> Schema:
        """A copy that also learns from these columns."""
        dates = {name: kind for name, kind in types.items() if kind in DATE_ORDERS}
        parts = (date_features(name) if name in dates else {name: types[name]} for name in types)
        added = [feature for part in parts for feature in part.items()]
        features = (*self.features, *(name for name, _ in added))
        if len(set(features)) < len(features):
            raise StormtreeError("a column has the name of a date's hour or weekday; rename it")
        kinds = (*self.kinds, *(kind for _, kind in added))
        return replace(self, features=features, kinds=kinds, dates=(*self.dates, *dates.items()))

    def altered(self, add: Mapping[str, str], ignore: Collection[str]) -> Schema:
        """A copy whose features keep their places, so that a model can go on with it."""
        for name in (*add, *ignore):
            if name in (self.target, self.id):
                raise StormtreeError(f"{name!r} is the model's target or id")
        for name, kind in add.items():
            if kind not in (NUMERIC, CATEGORICAL, *DATE_ORDERS):
                raise StormtreeError(UNKNOWN_TYPE)
            if name in self.inputs or name in ignore:
                raise StormtreeError(f"{name!r} is already a column, or is to be ignored")
            if self.sources.get(name, kind) != kind:
                raise StormtreeError(f"{name!r} was {self.sources[name]}, and cannot be retyped")
        if unknown := [name for name in ignore if name not in self.known]:
            raise StormtreeError(f"the model has no column {unknown[0]!r}")
        wider = self.with_columns({name: add[name] for name in add if name not in self.sources})
        ignored = tuple(name for name in dict.fromkeys((*self.ignored, *ignore)) if name not in add)
        wider = replace(wider, ignored=ignored, order=tuple(dict.fromkeys((*self.order, *add))))
        if self.inputs and not wider.inputs:
            raise StormtreeError("that would leave no column to learn from")
        return wider

    @cached_property
    def inputs(self) -> dict[str, str]:
        """The `sources` that are read."""
        ignored = set(self.ignored)
        return {name: kind for name, kind in self.sources.items() if name not in ignored}

    @cached_property
    def sources(self) -> dict[str, str]:
        """The columns that the features come from, in their order, with their types."""
        derived = {feature for name, _ in self.dates for feature in date_features(name)}
        dates = dict(self.dates)
        return {
            name: dates.get(name, kind)
            for name, kind in zip(self.features, self.kinds, strict=True)
            if name in dates or name not in derived
        }

    @cached_property
    def table_columns(self) -> tuple[str, ...]:
        """The columns of a table to predict, in their order."""
        return tuple(name for name in self.order if name != self.target)

    @cached_property
    def categorical(self) -> tuple[int, ...]:
        return tuple(index for index, kind in enumerate(self.kinds) if kind == CATEGORICAL)

    @cached_property
    def numeric_names(self) -> frozenset[str]:
        return frozenset(name for name, kind in self.inputs.items() if kind == NUMERIC)

    @cached_property
    def used(self) -> frozenset[str]:
        return frozenset((*self.inputs, self.target))

    @cached_property
    def known(self) -> frozenset[str]:
        return self.used | {self.id, *self.ignored}

    def to_json(self) -> dict[str, Any]:
        return {
            "features": dict(zip(self.features, self.kinds, strict=True)),
            "target": self.target,
            "id": self.id,
            "ignored": list(self.ignored),
            "order": list(self.order),
            "regression": self.regression,
            "dates": dict(self.dates),
            "verbatim": sorted(self.verbatim),
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Schema:
        features = stored["features"]
        return cls(
            tuple(features),
            tuple(features.values()),
            stored["target"],
            stored["id"],
            tuple(stored["ignored"]),
            tuple(stored["order"]),
            stored["regression"],
            tuple(stored["dates"].items()),
            frozenset(stored.get("verbatim", ())),
        )
