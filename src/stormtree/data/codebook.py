"""The codes of a model's categories and classes."""

import math
import unicodedata
from collections.abc import Container, Mapping
from itertools import chain, repeat
from typing import Any

import numpy as np

from stormtree.base.errors import StormtreeError

from . import cells, dates
from .hashed_codes import HashedCodes, key_of, keys_of
from .rows import Rows
from .schema import DATE_ORDERS, Schema, date_features

MAX_CLASSES = 1_000
TOO_MANY_CLASSES = f"more than {MAX_CLASSES:,} classes"
# No category has a higher code. Unknown ones, and any for which there is no room, share this one.
OTHER = 4_095
# Even in a verbatim column, a word such as NA is missing until it has been learned as a category.
_UNKNOWN = dict.fromkeys(cells.MISSING, math.nan)


class Codebook:
    """`categories` holds each categorical feature's codes; `classes` each class as first given.

    A stream learner's column with many categories is coded by `hashed` instead. `categories` then
    only names the codes that are in use.
    """

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.categories: dict[int, dict[str, int]] = {index: {} for index in schema.categorical}
        self.hashed: dict[int, HashedCodes] = {}
        self.classes: list[Any] = []
        self._class_codes: dict[str | None, int] = {}

    def widen(self, schema: Schema) -> None:
        """Go on with a schema that has more features at its end."""
        self.schema = schema
        self.categories = {index: self.categories.get(index, {}) for index in schema.categorical}

    def encode(self, rows: Rows) -> np.ndarray:
        """Replace the rows' categories by codes, in place."""
        for feature, texts in zip(self.categories, rows.categories, strict=True):
            indices = rows.values[feature].astype(np.intp)
            texts = self.spelled(feature, texts, indices)
            self.write_codes(feature, texts, indices, rows.values[feature])
        return rows.values

    def spelled(self, feature: int, texts: list[str], indices: np.ndarray) -> list[str]:
        """A batch's categories, each in the one spelling that its code goes by."""
        if not all(map(str.isascii, texts)):
            texts = list(map(_normalised, texts))
        if cells.SYNONYMS.keys().isdisjoint(texts):
            return texts
        return _in_one_spelling(texts, indices, self.categories[feature])

    def give_codes(self, feature: int, texts: list[str], indices: np.ndarray, limit: int) -> int:
        """Give new categories codes below `limit`. Returns how many rows came before it ran out."""
        codes = self.categories[feature]
        if not all(map(codes.__contains__, texts)):
            for index in in_row_order(indices, len(texts)):
                if len(codes) >= limit and texts[index] not in codes:
                    return int(np.argmax(indices == index))
                codes.setdefault(texts[index], len(codes))
        return len(indices)

    def write_codes(
        self, feature: int, texts: list[str], indices: np.ndarray, out: np.ndarray
    ) -> None:
        if feature in self.hashed:
            lookup = np.append(self.hashed[feature].find(keys_of(texts)), np.nan)
        else:
            unknown = map(_UNKNOWN.get, texts, repeat(OTHER))
            found = chain(map(self.categories[feature].get, texts, unknown), [np.nan])
            lookup = np.fromiter(found, float, len(texts) + 1)
        lookup.take(indices, out=out, mode="wrap")  # -1 takes the NaN

    def encode_labels(self, rows: Rows) -> np.ndarray:
        """Each row's class code; -1 for no label, or for a class that has no code."""
        if self.schema.regression:
            return rows.labels
        return np.array([*map(self.class_code, rows.classes), -1], np.int32)[rows.labels]

    def encode_label(self, label: Any) -> int:
        key = self._class_key(label)
        if key not in self._class_codes and key is not None and len(self.classes) < MAX_CLASSES:
            self._class_codes[key] = len(self.classes)
            self.classes.append(cells.spelling(label))
        return self._class_codes.get(key, -1)

    def class_code(self, label: Any) -> int:
        if type(label) is str and label in self._class_codes:
            return self._class_codes[label]
        return self._class_codes.get(self._class_key(label), -1)

    def keep_classes(self, codes: list[int]) -> None:
        """Drop the other classes, and number these anew."""
        keys = self.class_keys()
        self.classes = [self.classes[code] for code in codes]
        self._class_codes = {keys[old]: new for new, old in enumerate(codes)}

    def encode_one(self, record: Mapping[str, Any]) -> list[float]:
        """`encode` for a single row, without the cost of arrays."""
        values = self.cells_of(record)
        for index, codes in self.categories.items():
            if (text := values[index]) is None:
                values[index] = math.nan
            elif index in self.hashed:
                values[index] = self.hashed[index].find_one(key_of(text))
            else:
                values[index] = codes[text] if text in codes else _UNKNOWN.get(text, OTHER)
        return values

    def cells_of(self, record: Mapping[str, Any]) -> list[Any]:
        """A row's features: numbers, and categories as texts or None."""
        values: list[Any] = []
        if len(self.schema.inputs) < len(self.schema.sources):
            record = {name: record.get(name) for name in self.schema.inputs}
        try:
            for name, kind in self.schema.dates:
                record = {**record, **_date_cells(name, record.get(name), DATE_ORDERS[kind])}
            for index, name in enumerate(self.schema.features):
                cell = record.get(name)
                if index not in self.categories:
                    values.append(cell if type(cell) is float else cells.number(cell))
                elif type(cell) is str and cell in self.categories[index]:
                    values.append(cell)
                else:
                    text = cells.category(cell, name in self.schema.verbatim)
                    text = cells.as_known(text, self.categories[index])
                    values.append(text and _normalised(text))
        except cells.BadCell as error:
            raise StormtreeError(f"column {name!r}: {error}") from None
        return values

    def class_keys(self) -> list[str | None]:
        """The classes as `cells.class_key` writes them."""
        return list(self._class_codes)

    def texts(self) -> list[list[Any]]:
        """Each categorical feature's categories by code, with None for a code that is free."""
        named = [
            dict(zip(codes.values(), codes, strict=True)) for codes in self.categories.values()
        ]
        return [list(map(texts.get, range(max(texts, default=-1) + 1))) for texts in named]

    def arrays(self) -> list[np.ndarray]:
        """What a fingerprint must cover besides the texts and the classes."""
        return [array for _, hashed in sorted(self.hashed.items()) for array in hashed[:2]]

    def to_json(self) -> dict[str, Any]:
        hashed = [[feature, codes.to_json()] for feature, codes in self.hashed.items()]
        return {
            "schema": self.schema.to_json(),
            "categories": self.texts(),
            "classes": list(self.classes),
            **({"hashed": hashed} if hashed else {}),
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Codebook:
        codebook = cls(Schema.from_json(stored["schema"]))
        for codes, texts in zip(codebook.categories.values(), stored["categories"], strict=True):
            codes.update((text, code) for code, text in enumerate(texts[:OTHER]))
            codes.pop(None, None)  # type: ignore[call-overload]
        for feature, hashed in stored.get("hashed", ()):
            codebook.hashed[feature] = HashedCodes.from_json(hashed, OTHER)
        for label in stored["classes"][:MAX_CLASSES]:  # Synonyms that have two codes keep them.
            if (key := cells.class_key(label)) is not None and key not in codebook._class_codes:
                codebook._class_codes[key] = len(codebook.classes)
                codebook.classes.append(cells.spelling(label))
        return codebook

    def _class_key(self, label: Any) -> str | None:
        return cells.class_key(label, self._class_codes)


def _in_one_spelling(texts: list[str], indices: np.ndarray, known: Container[str]) -> list[str]:
    """Of synonyms such as 1 and true, use the one that is known, or else the one that is first."""
    texts = [cells.as_known(text, known) for text in texts]
    new = {text for text in cells.SYNONYMS.keys() & texts if text not in known}
    if new.isdisjoint(map(cells.SYNONYMS.get, new)):
        return texts
    first: set[str] = set()
    for index in in_row_order(indices, len(texts)):
        if texts[index] in new:
            first.add(cells.as_known(texts[index], first))
    return [cells.as_known(text, first) for text in texts]


def _normalised(text: str) -> str:
    """An accent or a space can be encoded in two ways, and both mean the same category."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ")


def _date_cells(name: str, cell: Any, order: str) -> dict[str, Any]:
    time = dates.parse(cell, order)
    hour, day = dates.hour_and_weekday(time)
    weekday = None if math.isnan(day) else dates.WEEKDAYS[int(day)]
    return dict(zip(date_features(name), (time, hour, weekday), strict=True))


def in_row_order(indices: np.ndarray, count: int) -> list[int]:
    """The indices below `count` that occur, in the order of their first rows."""
    first = np.full(count + 1, len(indices))
    for stop in (min(len(indices), 1_000), len(indices)):  # The first rows mostly have them all.
        if first[:count].max(initial=0) == len(indices):
            np.minimum.at(first, indices[:stop], np.arange(stop))
    order = np.argsort(first[:count])
    return order[first[order] < len(indices)].tolist()
