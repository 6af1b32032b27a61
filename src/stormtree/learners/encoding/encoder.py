"""Turns typed rows into what a stream learner takes: codes, targets and weights."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from stormtree.base.errors import StormtreeError
from stormtree.data.codebook import MAX_CLASSES, TOO_MANY_CLASSES, Codebook
from stormtree.data.hashed_codes import key_of, keys_of
from stormtree.data.rows import Rows
from stormtree.trees.checks import check_shapes

from .classes import MOST_TRIES, NO_ROOM, Classes
from .long_tail import SLOT_BYTES, LongTail, Needs
from .recoding import Recoding
from .targets import TARGETS, clip
from .weights import WEIGHTS, is_plain, normalise

# A column's first categories get a code each. One more makes it a `LongTail`.
_FIRST_CODES = 255
# Rows between reviews of the long tails, which come sooner at first, and of the classes
_FIRST_REVIEW, _COLUMN_REVIEW, _CLASS_REVIEW = 4_096, 16_384, 65_536
# The long tails together take at most this share of the `memory` setting.
_MEMORY_SHARE = 0.1

# Gives the values and the labels of all the rows that a learner holds
type StoredRows = Callable[[], tuple[np.ndarray, np.ndarray]]


class Encoded(NamedTuple):
    """Some rows of a batch, from `start` on. One whose class code is negative is not learned."""

    values: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    start: int
    asked: np.ndarray | None  # the values of the later rows that are answered before these

    @property
    def skipped(self) -> np.ndarray:
        return (self.labels < 0) & (self.labels.dtype != float)

    def learnable(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        if (keep := ~self.skipped).all():
            return self[:3]
        return self.values.compress(keep, axis=1), self.labels[keep], self.weights[keep]


class _Keyed(NamedTuple):
    """A batch's part of a column that is a long tail, from row `first` on."""

    first: int
    texts: list[str]
    indices: np.ndarray
    keys: np.ndarray


class Encoder:
    def __init__(self, codebook: Codebook, needs: Needs, memory: int) -> None:
        self.codebook, self.classes = codebook, Classes(codebook)
        self._needs = needs
        self._most_slots = int(memory * 2**20 * _MEMORY_SHARE / SLOT_BYTES)
        self._regression = codebook.schema.regression
        self._tails: dict[int, LongTail] = {}
        self._weights = np.zeros(1, WEIGHTS)
        self._targets = np.zeros(int(self._regression), TARGETS)
        self._seen = self._skipped = self._clipped = 0
        self._plain = self._outdated_targets = False

    def encode(
        self, rows: Rows, stored: StoredRows, weights: np.ndarray | None = None, delay: int = 0
    ) -> Iterator[Encoded | Recoding]:
        """The learner must take each item before the next is made. This overwrites the rows.

        The last `delay` rows are only asked about.
        """
        count, start = len(rows) - delay, 0
        keyed = self._encode_columns(rows, count)
        while start < count:
            for feature, column in keyed.items():
                if column.first == start and feature not in self._tails:
                    self._start_tail(feature)
            due = start + self._next_review() - self._seen
            stop = min(count, due, *(one.first for one in keyed.values() if one.first > start))
            labels = self._encode_labels(rows, start, stop)
            part = slice(start, start + len(labels))
            later = slice(part.start + delay, part.stop + delay)
            values = np.ascontiguousarray(rows.values[:, part])
            asked = rows.values[:, later].copy() if delay else None
            targets = labels.astype(float) if self._tails else labels
            for feature, tail in self._tails.items():
                _, texts, indices, keys = keyed[feature]
                question = () if asked is None else (keys[later], asked[feature])
                tail.learn(keys[part], targets, values[feature], texts, indices[part], *question)
            own = self._encode_weights(None if weights is None else weights[part], len(labels))
            self._seen += len(labels)
            yield Encoded(values, labels, own, start, asked)
            if recoding := self.review(stored):
                yield recoding
            start = part.stop

    def encode_one(self, values: list[Any], label: Any, weight: float) -> tuple[Any, float]:
        """`encode` for a row from `Codebook.cells_of`. Its categories are replaced in place.

        Returns its target and its weight. Call `review` once it is learned.
        """
        if self._regression:
            target = self._clip(np.array([label], float))[0]
        else:
            target = self.classes.encode_one(label, self._seen)
            self._skipped += target < 0
        for feature, codes in self.codebook.categories.items():
            text = values[feature]
            if feature not in self._tails:
                if text is None or text in codes or len(codes) < _FIRST_CODES:
                    values[feature] = np.nan if text is None else codes.setdefault(text, len(codes))
                    continue
                self._start_tail(feature)
            key = 0 if text is None else key_of(text)
            values[feature] = self._tails[feature].learn_one(key, target, text)
        if weight != 1 or not self._plain:
            weight = self._encode_weights(np.array([weight], float), 1)[0]
        self._seen += 1
        return target, weight

    def review(self, stored: StoredRows) -> Recoding | None:
        """Take back what has died, if it is time to."""
        if self._seen % _FIRST_REVIEW and not self._outdated_targets:
            return None
        targets = kept = None
        if self._outdated_targets:
            targets, self._outdated_targets = tuple(self._targets[0]["range"].tolist()), False
        if not self._regression and not self._seen % _CLASS_REVIEW:
            kept = self._drop_dead_classes(stored)
        changes = []
        for tail in self._tails.values() if self._seen == self._next_review(-1) else ():
            spare = self._most_slots - sum(other.slots for other in self._tails.values())
            if change := tail.review(lambda: stored()[0], spare):
                changes.append(change)
        changed = changes or targets or kept is not None
        return Recoding(tuple(changes), kept, targets) if changed else None

    def check_batch(self, rows: Rows) -> None:
        """Refuse, before any of it is learned, a batch whose target cannot be meant as classes."""
        if len(rows.classes) > MAX_CLASSES:
            counts = np.bincount(rows.labels[:_CLASS_REVIEW])
            rare = counts[(counts > 0) & (counts < MOST_TRIES)]
            mostly_rare = rare.sum() > (self._seen + counts.sum()) / 2
            if np.count_nonzero(counts) - len(rare) * (not mostly_rare) > MAX_CLASSES:
                raise self._too_many_classes("is it the right column?")

    def check_skipped(self, lowest_code: int) -> None:
        """Raise if rows were just skipped for more than an odd label."""
        if lowest_code == NO_ROOM or self._skipped > max(MAX_CLASSES, self._seen / 2):
            raise self._too_many_classes("rows with a further one were not learned")

    def summary(self) -> dict[str, int]:
        counts = {"rows_with_stray_label": self._skipped, "clipped_targets": self._clipped}
        return {name: count for name, count in counts.items() if count}

    def to_parts(self) -> dict[str, Any]:
        return {
            "counts": [self._seen, self._skipped, self._clipped],
            "classes": self.classes.to_parts(),
            "states": [self._weights, self._targets],
            "tails": [(feature, tail.to_parts()) for feature, tail in self._tails.items()],
        }

    def restore(self, parts: Mapping[str, Any] | None) -> None:
        """A model that was stored without an encoder is watched from its next row on."""
        if parts is not None:
            self._seen, self._skipped, self._clipped = map(int, parts["counts"])
            self.classes.restore(parts["classes"])
            check_shapes(parts["states"], [(WEIGHTS, (1,)), (TARGETS, self._targets.shape)])
            self._weights, self._targets = parts["states"]
            for feature, stored in parts["tails"]:
                self._tails[feature] = LongTail(self.codebook, feature, self._needs)
                self._tails[feature].restore(stored)
        for feature, codes in self.codebook.categories.items():
            if feature not in self._tails and list(codes.values()) != list(range(len(codes))):
                raise ValueError("its categories have gaps between their codes")
        counted = 0 <= self._seen < 2**62 and np.all(self._targets["stored"] >= 0)
        if not counted or self._tails.keys() != self.codebook.hashed.keys():
            raise ValueError("its encoder does not fit its codebook")

    def _too_many_classes(self, advice: str) -> StormtreeError:
        target = self.codebook.schema.target
        return StormtreeError(f"the target {target!r} has {TOO_MANY_CLASSES}; {advice}")

    def _next_review(self, offset: int = 0) -> int:
        seen = self._seen + offset
        if not self._tails:
            return seen - seen % _CLASS_REVIEW + _CLASS_REVIEW
        gap = min(max(1 << seen.bit_length() >> 1, _FIRST_REVIEW), _COLUMN_REVIEW)
        return seen - seen % gap + gap

    def _start_tail(self, feature: int) -> None:
        tail = LongTail(self.codebook, feature, self._needs)
        tail.start()
        self._tails = dict(sorted((self._tails | {feature: tail}).items()))

    def _encode_columns(self, rows: Rows, count: int) -> dict[int, _Keyed]:
        """Code the columns as far as they have few categories, and return the others' keys."""
        codebook, keyed = self.codebook, {}
        for feature, texts in zip(codebook.categories, rows.categories, strict=True):
            indices, first = rows.values[feature].astype(np.intp), 0
            texts = codebook.spelled(feature, texts, indices)
            if feature not in self._tails:
                first = codebook.give_codes(feature, texts, indices[:count], _FIRST_CODES)
                codebook.write_codes(feature, texts, indices, rows.values[feature])
            if first < count:
                keys = np.append(keys_of(texts), np.uint32(0))[indices]
                keyed[feature] = _Keyed(first, texts, indices, keys)
        return keyed

    def _encode_labels(self, rows: Rows, start: int, stop: int) -> np.ndarray:
        """There are fewer than asked for if the learner must be told of wild targets first."""
        if self._regression:
            return self._clip(rows.labels[start:stop].astype(float))
        labels = self.classes.encode(rows.classes, rows.labels[start:stop], self._seen)
        self._skipped += int(np.count_nonzero(labels < 0))
        return labels

    def _clip(self, targets: np.ndarray) -> np.ndarray:
        read, clipped, self._outdated_targets = clip(self._targets, targets)
        self._clipped += clipped
        return targets[:read]

    def _encode_weights(self, weights: np.ndarray | None, count: int) -> np.ndarray:
        encoded = np.ones(count)
        if weights is None and not self._seen:
            self._weights["unit"] = 1
        if weights is not None or not is_plain(self._weights):
            given = encoded if weights is None else np.array(weights, float)
            normalise(self._weights, given, self._seen, encoded)
        self._plain = is_plain(self._weights)
        return encoded

    def _drop_dead_classes(self, stored: StoredRows) -> np.ndarray | None:
        if (dead := self.classes.absent(self._seen)).any():
            dead[stored()[1].astype(np.intp)] = False
        if not dead.any():
            return None
        kept = np.flatnonzero(~dead)
        for tail in self._tails.values():
            tail.keep_classes(kept)
        self.classes.keep(kept)
        return kept
