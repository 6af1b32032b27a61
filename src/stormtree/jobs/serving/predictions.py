"""A model's predictions for a batch of rows, and their JSON."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import orjson

from stormtree.data import json_text
from stormtree.data.json_text import Piece
from stormtree.kafka.batches import Origin
from stormtree.trees.scores import class_name

from .answers import Answers


class Predictions(NamedTuple):
    predicted: np.ndarray | None  # class indexes or numbers; None if there is no model
    classes: Sequence[Any] = ()
    probabilities: np.ndarray | None = None  # None for a regression
    rules: list[str] | None = None


def write_answers(
    origin: Origin, places: np.ndarray, ids: list[Any], predictions: Predictions, version: int
) -> Answers:
    predicted, classes, probabilities, rules = predictions
    answer: dict[str, list[Piece]] = {"id": _ids(origin, places, ids), "prediction": [b"null"]}
    if predicted is not None:
        answer["prediction"] = [
            json_text.numbers(predicted)
            if probabilities is None
            else json_text.cells(classes, predicted)
        ]
    if probabilities is not None:
        columns = (
            [json_text.numbers(line)] for line in probabilities.T.astype(np.float64, order="C")
        )
        named = zip(map(class_name, classes), columns, strict=False)
        answer["probabilities"] = json_text.fields(named)
    answer["version"] = [b"%d" % version]
    if rules is not None:
        answer["rule"] = [json_text.cells(rules)]
    return Answers(places, *json_text.lines(json_text.fields(answer.items()), len(places)))


def _ids(origin: Origin, places: np.ndarray, ids: list[Any]) -> list[Piece]:
    """A row that has no id is named by its topic, partition, offset and line."""
    if not (absent := ids.count(None)):
        return [json_text.cells(ids)]
    if absent < len(ids):
        filled = [
            f"{origin.name(message)}:{line}" if row_id is None else row_id
            for row_id, (message, line) in zip(ids, places.tolist(), strict=True)
        ]
        return [json_text.cells(filled)]
    partitions, offsets = origin.partitions[places[:, 0]], origin.offsets[places[:, 0]]
    partition, offset, line = map(json_text.numbers, (partitions, offsets, places[:, 1]))
    return [orjson.dumps(f"{origin.topic}:")[:-1], partition, b":", offset, b":", line, b'"']
