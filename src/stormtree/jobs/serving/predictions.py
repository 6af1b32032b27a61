"""A model's predictions for a batch of rows, and their JSON."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import orjson

from stormtree.data import json_text
from stormtree.data.json_text import Piece
from stormtree.data.schema import Schema
from stormtree.kafka.batches import Origin
from stormtree.trees.scores import class_name

from .answers import Answers, origin_pieces

_FIELDS = "prediction", "probabilities", "version", "rule", "origin"


class Predictions(NamedTuple):
    predicted: np.ndarray | None  # class indexes or numbers; None if there is no model
    classes: Sequence[Any] = ()
    probabilities: np.ndarray | None = None  # None for a regression
    rules: list[str] | None = None


def id_name(schema: Schema) -> str:
    """An answer names the id as the user's column does, unless it needs that name for itself."""
    return "id" if schema.id in _FIELDS else schema.id


def write_answers(
    origin: Origin,
    places: np.ndarray,
    ids: list[Any],
    predictions: Predictions,
    version: int,
    name: str = "id",
    from_keys: np.ndarray | None = None,
) -> Answers:
    """`name` is that of the id. `from_keys` marks the rows whose id is their message's key."""
    predicted, classes, probabilities, rules = predictions
    answer: dict[str, list[Piece]] = {name: _ids(origin, places, ids), "prediction": [b"null"]}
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
    pieces = json_text.fields(answer.items())
    if from_keys is not None and from_keys.any():
        # Many rows may have one key, so only the origin tells a repeated answer from a new one.
        field = [b',"origin":', *_names(origin, places)]
        pieces[-1:-1] = [json_text.only_where(from_keys, field)]
    return Answers(places, *json_text.lines(pieces, len(places)))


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
    return _names(origin, places)


def _names(origin: Origin, places: np.ndarray) -> list[Piece]:
    return [orjson.dumps(origin.topic)[:-1], *origin_pieces(origin, places), b'"']
