"""Test-then-train, with labels that come at once or a fixed number of rows late."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from stormtree.data.rows import Rows, interleave
from stormtree.trees.scoreboard import Scoreboard
from stormtree.trees.scores import MOST_RANKED_CLASSES

from .encoding.encoder import Encoded
from .stream import StreamModel


class Answers(NamedTuple):
    """For some consecutive rows."""

    classes: list[Any]
    predictions: np.ndarray  # numbers, or indices into `classes`; NaN before any row is learned
    shares: np.ndarray  # by row and class. It has no columns unless they are wanted, and few.


def evaluate(learner: StreamModel, batches: Iterable[Rows], delay: int) -> tuple[Scoreboard, int]:
    """The scores, and how many rows came before any label. Those are not scored."""
    run, schema = Prequential(learner, delay, probabilities=True), learner.codebook.schema
    board, early = Scoreboard(schema, delay=delay), 0
    for rows in batches:
        names, labels = list(rows.classes), rows.labels.copy()
        for classes, predictions, shares in run.step(rows):
            own, labels = labels[: len(predictions)], labels[len(predictions) :]
            if blank := int(np.isnan(predictions).sum()):
                board.skip(names, own[:blank])
            early += blank
            if blank < len(own):
                answered = predictions[blank:].astype(float if schema.regression else np.intp)
                ranked = shares[blank:] if shares.shape[1] else None
                board.add(classes, answered, ranked, names, own[blank:])
    return board, early


def predict_then_learn(
    learner: StreamModel, rows: Rows, delay: int, first_class: Any = None
) -> np.ndarray:
    """The predictions. Until a row is learned, they are NaN or `first_class`."""
    run, regression = Prequential(learner, delay), learner.codebook.schema.regression
    parts = [np.empty(0, float if regression else object)]
    for classes, found, _ in run.step(rows):
        codes = None if regression else np.where(found == found, found, -1).astype(np.intp)
        parts.append(found if codes is None else np.array([*classes, first_class], object)[codes])
    run.finish()
    return np.concatenate(parts)


class Prequential:
    """Row i is learned once row i + `delay` has been predicted."""

    def __init__(self, learner: StreamModel, delay: int, probabilities: bool = False) -> None:
        self._learner, self._delay, self._probabilities = learner, delay, probabilities
        self._codebook, self._row = learner.codebook, learner.single_row()
        self._waiting: Rows | None = None

    def step(self, rows: Rows) -> Iterator[Answers]:
        """Answer the rows, in order. This overwrites them."""
        schema, waiting = self._codebook.schema, len(self._waiting or ())
        if self._waiting:
            both = [self._waiting, replace(rows)]
            rows = interleave(both, np.arange(waiting + len(rows)), schema.categorical)
        if len(early := rows.copy(slice(waiting, self._delay), schema.categorical)):
            yield self._answer_at_once(self._codebook.encode(early))
        ready = max(len(rows) - self._delay, 0)
        self._waiting = rows.copy(slice(ready, None), schema.categorical)
        for encoded in self._learner.encode(rows, delay=self._delay) if ready else ():
            yield self._answer_while_learning(encoded)

    def finish(self) -> None:
        """Learn the rows that still wait for their labels."""
        if self._waiting:
            self._learner.learn(self._waiting)
        self._waiting = None

    def _blank(self, rows: int) -> Answers:
        classes = list(self._codebook.classes)
        wanted = self._probabilities and len(classes) <= MOST_RANKED_CLASSES
        return Answers(classes, np.full(rows, np.nan), np.zeros((rows, len(classes) * wanted)))

    def _answer_at_once(self, values: np.ndarray) -> Answers:
        _, predictions, shares = answers = self._blank(values.shape[1])
        if self._learner.rows:
            found = self._learner.answer(values)
            predictions[:] = found[:, 0] if self._codebook.schema.regression else found.argmax(1)
            shares[:] = found[:, : shares.shape[1]]
        return answers

    def _answer_while_learning(self, rows: Encoded) -> Answers:
        _, predictions, shares = answers = self._blank(len(rows.labels))
        skipped = rows.skipped
        changes = np.flatnonzero(np.diff(skipped)) + 1
        for start, stop in pairwise([0, *changes.tolist(), len(skipped)]):
            part = slice(start, stop)
            values = np.ascontiguousarray(rows.values[:, part])
            asked = None if rows.asked is None else np.ascontiguousarray(rows.asked[:, part])
            if not skipped[start]:
                own = Encoded(values, rows.labels[part], rows.weights[part], 0, asked)
                predictions[part] = self._learner.test_then_train(own, shares[part])
                continue
            for row, column in enumerate((values if asked is None else asked).T, start):
                predictions[row] = self._row.predict(column)
                found = self._row.shares()[: shares.shape[1]]
                shares[row, : len(found)] = found
        return answers
