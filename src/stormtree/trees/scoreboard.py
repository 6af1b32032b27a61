"""The scores of a model whose classes come and go. It has codes of its own for them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import orjson

from stormtree.data.codebook import MAX_CLASSES, Codebook
from stormtree.data.schema import Schema

from .scores import MOST_RANKED_CLASSES, Scores, scores_for


class Scoreboard:
    """Every class of the model is scored by name. Of other labels, only as many as cost little."""

    def __init__(
        self, schema: Schema, parts: Mapping[str, Any] | None = None, delay: int = 0
    ) -> None:
        self.scores, self._codebook = scores_for(schema, delay), Codebook(schema)
        if parts:
            self.scores.restore(parts["scores"])
            self._codes(parts["classes"])

    def add(
        self,
        classes: Sequence[Any],
        predicted: np.ndarray,
        probabilities: np.ndarray | None,
        label_classes: Sequence[Any],
        labels: np.ndarray,
    ) -> None:
        """`predicted` and `probabilities` index `classes`, and `labels` index `label_classes`."""
        if self._codebook.schema.regression:
            self.scores.add(predicted, labels)
            return
        codes, recoded = self._model_codes(classes), None
        predicted, labels = codes[predicted], self._label_codes(label_classes, labels, len(codes))
        if (
            probabilities is not None
            and (known := len(self._codebook.classes)) <= MOST_RANKED_CLASSES
        ):
            recoded = np.zeros((len(probabilities), known))
            recoded[:, codes] = probabilities
        self.scores.add(predicted, labels, recoded)

    def skip(self, label_classes: Sequence[Any], labels: np.ndarray) -> None:
        """Pass over rows that were answered before any label had come."""
        regression = self._codebook.schema.regression
        self.scores.skip(labels if regression else self._label_codes(label_classes, labels, 0))

    def add_answers(self, answers: Sequence[bytes], labels: Sequence[bytes]) -> None:
        """Like `add`, but from the JSON of the answers that were served, and of their labels."""
        served, truths = (orjson.loads(b"[%s]" % b",".join(texts)) for texts in (answers, labels))
        predictions = [answer["prediction"] for answer in served]
        if self._codebook.schema.regression:
            self.scores.add(np.array(predictions, float), np.array(truths, float))
            return
        names = list(dict.fromkeys(name for answer in served for name in answer["probabilities"]))
        columns, probabilities = self._model_codes(names), None
        predicted = self._codes(predictions)
        codes = self._label_codes(truths, np.arange(len(truths)), len(names))
        if len(classes := self._codebook.classes) <= MOST_RANKED_CLASSES:
            probabilities = np.zeros((len(served), len(classes)))
            for name, column in zip(names, columns, strict=True):
                probabilities[:, column] += [
                    answer["probabilities"].get(name, 0) for answer in served
                ]
        self.scores.add(predicted, codes, probabilities)

    def to_json(self) -> dict[str, Any]:
        return self.scores.to_json(self._codebook.classes)

    def to_parts(self) -> dict[str, Any]:
        return {"scores": self.scores.to_parts(), "classes": self._codebook.classes}

    def _model_codes(self, classes: Sequence[Any]) -> np.ndarray:
        """If there are too many codes, the rarest classes that the model lacks give theirs up."""
        codebook, scores = self._codebook, self.scores
        own, size = [codebook.class_code(label) for label in classes], len(codebook.classes)
        most = min(max(2 * len(own), MOST_RANKED_CLASSES), MAX_CLASSES)
        if size + own.count(-1) > most and isinstance(scores, Scores):
            others = np.setdiff1d(np.arange(size), own)
            others = others[np.argsort(-scores.rows_by_class(size)[others], kind="stable")]
            kept = np.setdiff1d(np.arange(size), others[max(_room(len(own)) - len(own), 0) :])
            scores.keep(kept, size)
            codebook.keep_classes(kept.tolist())
        return self._codes(classes)

    def _label_codes(self, labels: Sequence[Any], indices: np.ndarray, classes: int) -> np.ndarray:
        codebook, lookup = self._codebook, np.full(len(labels), -1, np.int32)
        counts = np.bincount(indices, minlength=len(labels))
        for at in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist():
            has_room = len(codebook.classes) < _room(classes)
            lookup[at] = (codebook.encode_label if has_room else codebook.class_code)(labels[at])
        return lookup[indices]

    def _codes(self, classes: Sequence[Any]) -> np.ndarray:
        return np.fromiter(map(self._codebook.encode_label, classes), np.int32, len(classes))


def _room(classes: int) -> int:
    """How many codes to keep for a model with these many classes, so that some stay free."""
    return min(max(classes + classes // 2, MOST_RANKED_CLASSES * 3 // 4), MAX_CLASSES)
