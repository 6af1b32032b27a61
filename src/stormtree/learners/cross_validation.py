"""Cross-validation of any learner, on rows that are read again for each fold."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from stormtree.base.errors import StormtreeError
from stormtree.data.codebook import Codebook
from stormtree.data.rows import Rows
from stormtree.data.schema import Schema
from stormtree.trees.scores import Errors, Scores, scores_for

from .contract import Model
from .label_counts import STRAY, LabelCounts


def cross_validate(
    schema: Schema, batches: Iterable[Rows], folds: int, fit: Callable[[int, Iterator[Rows]], Model]
) -> tuple[Scores | Errors, list, Model]:
    """The scores of all rows, the classes that their codes stand for, and the last fold's model.

    Folds are drawn with a fixed seed, and each gets its share of every class. A row with a stray
    label is never learned, and its answer counts as wrong.
    """
    codebook = Codebook(schema)
    if schema.regression:
        labels = np.concatenate([rows.labels for rows in batches])
    else:
        counts = LabelCounts(codebook)
        numbers = np.concatenate([counts.add(rows) for rows in batches])
        labels = counts.finish()[numbers]
    learnable = schema.regression | (labels != STRAY)
    if folds > len(labels):
        raise StormtreeError(f"{folds:,} folds need as many rows, and there are {len(labels):,}")
    shuffled = np.random.default_rng(0).permutation(len(labels))
    fold_of = np.empty(len(labels), np.int32)
    fold_of[shuffled[labels[shuffled].argsort(kind="stable")]] = np.arange(len(labels)) % folds
    scores = scores_for(schema)
    for fold in range(folds):
        model = fit(fold, _selected(batches, learnable & (fold_of != fold)))
        predictor = model.predictor()
        codes = [codebook.encode_label(label) for label in predictor.codebook.classes]
        for rows in _selected(batches, fold_of == fold):
            answers, truth = predictor.answer(rows)[0], codebook.encode_labels(rows)
            if schema.regression:
                scores.add(answers[:, 0], truth)
                continue
            shares = np.zeros((len(rows), len(codebook.classes)))
            shares[:, codes] = answers
            scores.add(np.array(codes)[answers.argmax(axis=1)], truth, shares)
    return scores, codebook.classes, model


def _selected(batches: Iterable[Rows], wanted: np.ndarray) -> Iterator[Rows]:
    start = 0
    for rows in batches:
        keep, start = wanted[start : start + len(rows)], start + len(rows)
        if keep.any():
            yield rows.select(keep)
