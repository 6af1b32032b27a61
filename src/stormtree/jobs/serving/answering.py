"""Answers batches of rows with the snapshot that is served, and reads batches of late labels."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from stormtree.base.errors import StormtreeError
from stormtree.data.message_columns import Messages
from stormtree.data.messages import Parsed, parse
from stormtree.data.rejections import quoted
from stormtree.data.rows import Rows
from stormtree.jobs.codecs import decoder_of
from stormtree.kafka.batches import Origin, position_key
from stormtree.redis.models import SERVING, TRAINING, StoredModel
from stormtree.redis.tuning import class_weights_of, read_serving_tuning, values_of
from stormtree.redis.versions import served_snapshot, served_version
from stormtree.trees.explain import rules
from stormtree.trees.predictor import Predictor
from stormtree.trees.scores import MOST_RANKED_CLASSES

from .answers import Written
from .ids import take_ids_from_keys
from .labels import label_schema, read_labels, rows_to_keep
from .predictions import Predictions, id_name, write_answers
from .thresholds import choose, positive_class


class Answering:
    def __init__(self, model: StoredModel) -> None:
        self._model, self._tuning = model, model.record(SERVING).get("tuning", {})
        self.version = 0
        self._predictor: Predictor | None = None
        self._rules: Mapping[int, str] = {}
        self._learned_to: dict[str, int] = {}  # The snapshot has no row past these offsets.
        self.refresh()

    def refresh(self) -> None:
        """Follow new versions, rollbacks and the live settings."""
        model = self._model
        self._tuning = read_serving_tuning(model, self._tuning)
        settings = self._settings = model.serving.changed(values_of(self._tuning))
        if served_version(model) not in (0, self.version):
            version, snapshot = served_snapshot(model)
            model.check_columns(snapshot.codebook.schema, or_fewer=True)
            self.version, self._predictor = version, snapshot
            self._rules, self._learned_to = {}, model.record(TRAINING).get("offsets", {})
            # Load the one kernel that this predictor needs, before a row has to wait for it.
            snapshot.answer_values(np.zeros((len(model.schema.features), 2)))
        predictor, positive = self._predictor, None
        details: dict[str, Any] = {"version": self.version}
        if predictor and settings.threshold is not None and not model.schema.regression:
            try:
                positive = positive_class(predictor, settings.positive, class_weights_of(model))
                details["positive"] = predictor.codebook.classes[positive]
            except StormtreeError as error:
                details["problem"] = f"The threshold is not in force: {error}."
        self._positive, self.details = positive, details

    def take(self, origin: Origin, messages: Messages) -> tuple[Written, dict[str, Any]]:
        """Take a batch of rows or of labels. Returns what to write, and what `Evaluation` needs."""
        model, decoder = self._model, decoder_of(self._model)
        if origin.topic != model.topics["classify"]:
            return self._take_labels(origin, messages)
        parsed = parse(messages, model.schema, model.form, training=False, decoder=decoder)
        from_keys = self._take_ids_from_keys(parsed, messages)
        labelled = unseen = parsed.rows.labelled
        if labelled.any():
            unseen = labelled & self._is_unlearned(origin)[parsed.places[:, 0]]
        predictions, scored = self._answer(parsed.rows, unseen)
        # A topic that feeds training too has already taught the rows that carry a label.
        wanted = ~labelled | (origin.topic != model.topics["train"])
        wanted &= self._settings.labelwait > 0
        answers = write_answers(
            origin,
            parsed.places,
            parsed.ids,
            predictions,
            self.version,
            id_name(model.schema),
            from_keys,
        )
        to_score = ~labelled & (self.version > 0)
        kept, too_large = rows_to_keep(messages, parsed, answers, wanted, to_score)
        rejections = quoted(parsed.rejections, messages, parsed.lines, decoder)
        return Written(origin, answers, rejections, messages.keys, messages.headers), {
            "position": origin.position,
            "answered": len(parsed.rows),
            "rejected": len(parsed.rejections),
            "unknown_fields": parsed.unknown_fields,
            "tombstones": parsed.tombstones,
            "too_large": too_large,
            "scored": scored,
            "rows": kept,
        }

    def _take_labels(self, origin: Origin, messages: Messages) -> tuple[Written, dict[str, Any]]:
        """Labels are JSON, whatever the form of the rows."""
        schema, decoder = self._model.schema, decoder_of(self._model)
        parsed = parse(messages, label_schema(schema), "json", training=False, decoder=decoder)
        self._take_ids_from_keys(parsed, messages)
        entries, rejections = read_labels(parsed, schema)
        return Written(origin, None, quoted(rejections, messages, parsed.lines, decoder)), {
            "position": origin.position,
            "rejected": len(rejections),
            "tombstones": parsed.tombstones,
            "labels": entries,
        }

    def _take_ids_from_keys(self, parsed: Parsed, messages: Messages) -> np.ndarray | None:
        if self._settings.keyid == "off":
            return None
        return take_ids_from_keys(parsed, messages, self._model.schema.id, decoder_of(self._model))

    def _is_unlearned(self, origin: Origin) -> np.ndarray:
        """For each message, whether it lies past all that the snapshot has learned."""
        keys = (position_key(origin.topic, n) for n in range(origin.partitions.max() + 1))
        learned_to = np.array([self._learned_to.get(key, 0) for key in keys])
        return origin.offsets >= learned_to[origin.partitions]

    def _answer(self, rows: Rows, scored: np.ndarray) -> tuple[Predictions, Any]:
        """What to answer, and the arguments of `Scoreboard.add` if any row is `scored`."""
        if (predictor := self._predictor) is None:
            return Predictions(None, [], np.empty((len(rows), 0))), None
        probabilities, leaves = predictor.answer(rows.narrowed(predictor.codebook.schema))
        classes = predictor.codebook.classes
        if self._model.schema.regression:
            predicted, predictions = probabilities[:, 0], Predictions(probabilities[:, 0])
        else:
            predicted = choose(probabilities, self._settings.threshold, self._positive)
            predictions = Predictions(predicted, classes, probabilities)
        if self._settings.explain == "on":
            self._rules = self._rules or rules(predictor, complete=True)
            predictions = predictions._replace(
                rules=list(map(self._rules.__getitem__, leaves.tolist()))
            )
        if not scored.any():
            return predictions, None
        ranked = probabilities[scored] if len(classes) <= MOST_RANKED_CLASSES else None
        return predictions, (classes, predicted[scored], ranked, rows.classes, rows.labels[scored])
