"""The scores of what was served. Versions may code classes differently, so it has its own codes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import orjson

from stormtree.data.codebook import Codebook
from stormtree.data.schema import Schema
from stormtree.trees.scores import MOST_RANKED_CLASSES, scores_for


class Scoreboard:
    def __init__(self, schema: Schema, parts: Mapping[str, Any] | None = None) -> None:
        self.scores, self._codebook = scores_for(schema), Codebook(schema)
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
        codes, recoded = self._codes(classes), None
        predicted, labels = codes[predicted], self._codes(label_classes)[labels]
        if (
            probabilities is not None
            and (known := len(self._codebook.classes)) <= MOST_RANKED_CLASSES
        ):
            recoded = np.zeros((len(probabilities), known))
            recoded[:, codes] = probabilities
        self.scores.add(predicted, labels, recoded)

    def add_answers(self, answers: Sequence[bytes], labels: Sequence[bytes]) -> None:
        """Like `add`, but from the JSON of the answers that were served, and of their labels."""
        served, truths = (orjson.loads(b"[%s]" % b",".join(texts)) for texts in (answers, labels))
        predictions = [answer["prediction"] for answer in served]
        if self._codebook.schema.regression:
            self.scores.add(np.array(predictions, float), np.array(truths, float))
            return
        predicted, codes, probabilities = self._codes(predictions), self._codes(truths), None
        names = list(dict.fromkeys(name for answer in served for name in answer["probabilities"]))
        columns = self._codes(names)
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

    def _codes(self, classes: Sequence[Any]) -> np.ndarray:
        return np.fromiter(map(self._codebook.encode_label, classes), np.int32, len(classes))
