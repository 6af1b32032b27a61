"""Accuracy and Cohen's kappa, both in percent."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple


class Score(NamedTuple):
    accuracy: float
    kappa: float


def score(labels: Sequence[str], predictions: Sequence[str | None]) -> Score:
    """A row with no prediction counts as wrong."""
    rows = len(labels)
    right = sum(label == answer for label, answer in zip(labels, predictions, strict=True)) / rows
    predicted = Counter(predictions)
    rng = sum(count * predicted[label] for label, count in Counter(labels).items()) / rows**2
    return Score(100 * right, 100 * (right - rng) / (1 - rng))


def repeat_last_label(labels: Sequence[str], delay: int) -> Score:
    """The score of always answering with the newest label that has arrived."""
    return score(labels, [*[None] * (delay + 1), *labels][: len(labels)])
