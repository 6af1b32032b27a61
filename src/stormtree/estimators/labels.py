"""A classifier's classes as its caller writes them, which may not be how its model stores them."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np

from stormtree.base.errors import StormtreeError
from stormtree.data.cells import BadCell, class_key, spelling
from stormtree.data.codebook import MAX_CLASSES, Codebook

# One-off labels must not pile up.
_MOST_REMEMBERED = 10 * MAX_CLASSES


class Labels:
    """What the caller has said about the classes.

    Attributes:
        declared: The classes that are listed even if the model lacks them.
        given: By stored class, the caller's label if that differs, as " high" does from "high".
        noted: Labels that `note` has seen, so that a row need not go through it again.
    """

    def __init__(self) -> None:
        self.declared: list[Any] = []
        self.given: dict[Any, Any] = {}
        self.noted: set[Any] = set()

    def declare(self, labels: Sequence[Any], codebook: Codebook) -> None:
        keys, new = set(map(class_key, self.declared)), []
        for label in labels:
            if (key := class_key(label, keys)) not in keys:
                keys.add(key)
                new.append(label)
        self.declared += map(spelling, new)
        self.note(new, codebook)

    def note(self, labels: Sequence[Any], codebook: Codebook) -> None:
        """From now on, answer with these labels."""
        labels = [one.item() if _is_numpy_integer(one) else one for one in labels]
        if self.noted.issuperset(labels):
            return
        stored, before = self._by_key(codebook), self.given
        if len(self.given) > _MOST_REMEMBERED:
            before = {own: before[own] for own in stored.values() if own in before}
        self.given = dict(before)
        for label in reversed(labels):
            if (own := stored.get(class_key(label, stored), spelling(label))) == label:
                self.given.pop(own, None)
            else:
                self.given[own] = label
        if self.given != before or len(self.noted) > _MOST_REMEMBERED:
            self.noted.clear()
        self.noted.update(labels)

    def by_code(self, codebook: Codebook) -> list[Any]:
        """The model's classes, and after them those that were only declared."""
        return [self.given.get(own, own) for own in self._by_key(codebook).values()]

    def as_given(self, shares: dict[Any, float], codebook: Codebook) -> dict[Any, float]:
        """A model's probabilities under the caller's labels, with 0 for those only declared."""
        if not self.given and all(map(shares.__contains__, self.declared)):
            return shares
        return dict(zip_longest(self.by_code(codebook), shares.values(), fillvalue=0.0))

    def in_order(self, codebook: Codebook) -> tuple[np.ndarray, np.ndarray]:
        """The classes in scikit-learn's order, and each one's place in `by_code`."""
        labels = self.by_code(codebook)
        try:
            codes = sorted(range(len(labels)), key=labels.__getitem__)
        except TypeError:
            codes = sorted(range(len(labels)), key=lambda code: str(labels[code]))
        ordered = [labels[code] for code in codes]
        types = set(map(type, ordered))
        plain = all(issubclass(kind, str) for kind in types) or types <= {bool, int, float}
        if not plain or (classes := np.array(ordered)).tolist() != ordered:
            classes = np.fromiter(ordered, object, len(ordered))
        return classes, np.array(codes, np.intp)

    def to_json(self, codebook: Codebook) -> list[Any]:
        """The classes that the model alone would not give back as they were given."""
        declared, kept = set(map(class_key, self.declared)), []
        for key, own in self._by_key(codebook).items():
            if own in self.given or class_key(key, declared) in declared:
                label = self.given.get(own, own)
                kept.append(str(label) if isinstance(label, str) else spelling(label))
        return kept

    @classmethod
    def from_json(cls, stored: list[Any], codebook: Codebook) -> Labels:
        labels = cls()
        labels.declared = list(map(spelling, stored))
        # Plain text adds nothing to the model's own spelling.
        labels.note([one for one in stored if type(one) is not str or one != one.strip()], codebook)
        return labels

    def _by_key(self, codebook: Codebook) -> dict[str | None, Any]:
        stored = dict(zip(codebook.class_keys(), codebook.classes, strict=True))
        for label in self.declared:
            stored.setdefault(class_key(label, stored), label)
        return stored


def _is_numpy_integer(label: Any) -> bool:
    """A Decimal cannot be compared with one."""
    return isinstance(label, np.generic) and label.dtype.kind in "biu"


def checked_classes(classes: Iterable[Any] | None) -> list[Any]:
    """The `classes` argument of a call."""
    if classes is None:
        return []
    labels = [one.as_py() if hasattr(one, "as_py") else one for one in classes]  # Arrow's scalars
    try:
        if None in map(class_key, labels):
            raise BadCell("a class is missing")
    except BadCell as error:
        raise StormtreeError(f"classes: {error}") from None
    return labels
