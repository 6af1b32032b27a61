"""Joins late labels to their rows and scores the answers, for one epoch of serving.

1. A checkpoint holds the offsets, the scores, the join's buffer, and the newly joined rows.
2. OutputBolt commits it once the answers to its batches are safe.
3. Only then are the joined rows sent to the trainer, and sent again by an epoch that starts there.
4. The next checkpoint is written once that commit is seen, since a commit deletes other chunks.
"""

import time
from collections import Counter
from itertools import compress, count
from typing import Any

from stormtree.jobs.codecs import decoder_of
from stormtree.kafka.joined import numbered
from stormtree.redis.chunks import Chunks
from stormtree.redis.journal import write_journal
from stormtree.redis.models import SERVING, TRAINING, StoredModel
from stormtree.redis.tuning import changes_between, read_serving_tuning, retuning_event, values_of

from .labels import joined
from .record import read_scoreboard
from .segments import Entries
from .waiting import Waiting

# This is just under the time between two ticks.
_COMMIT_SECONDS = 0.9


class Evaluation:
    def __init__(self, model: StoredModel, epoch: int, record: dict[str, Any]) -> None:
        self._model, self._epoch, self._chunks = model, epoch, Chunks(model, SERVING)
        self._record, self._offsets = record, dict(record.get("offsets", {}))
        self._totals = Counter(record.get("totals", {}))
        self._scoreboard = read_scoreboard(model, record)
        self._waiting = Waiting(record.get("labels", {}))
        self._waiting.load(record.get("waiting", []), self._chunks.read)
        self._joined: list[bytes] = []
        self._names = (f"{epoch}.{number}" for number in count())
        self._messages, self._changed, self._checkpointed = 0, False, 0.0
        self.uncommitted_since: float | None = None  # None once the last checkpoint is committed
        self._tuning = record.get("tuning", {})
        self._events: list[dict[str, Any]] = []
        self._retune()

    def take(self, batch: dict[str, Any]) -> None:
        """Take what ClassifyBolt made of a batch of rows, or of labels."""
        self._offsets |= batch["position"]
        self._changed = True
        if "labels" in batch:
            self._totals["labels_rejected"] += batch["rejected"]
            self._totals["label_tombstones"] += batch["tombstones"]
            self._join(Entries.from_parts(batch["labels"]))
            return
        self._totals.update(
            rows_classified=batch["answered"],
            rows_rejected=batch["rejected"],
            unknown_fields=batch["unknown_fields"],
            tombstones=batch["tombstones"],
            rows_too_large=batch["too_large"],
        )
        if scored := batch.get("scored"):
            self._scoreboard.add(*scored)
            self._totals["rows_scored"] += len(scored[-1])
        self._join(Entries.from_parts(batch["rows"]))

    def checkpoint_if_due(self) -> dict[str, Any] | None:
        """The record to commit after the batches taken so far."""
        if time.monotonic() < self._checkpointed + _COMMIT_SECONDS:
            return None
        if self._model.record(SERVING).get("journal") != self._record.get("journal"):
            return None
        self.uncommitted_since = None
        self._retune()
        self._expire()
        if not (self._changed or "joined" in self._record):
            return None
        self._record = self._checkpoint()
        self._joined, self._events = [], []
        self._changed, self._checkpointed = False, time.monotonic()
        self.uncommitted_since = self._checkpointed
        return self._record

    def _join(self, entries: Entries) -> None:
        schema, form, decoder = self._model.schema, self._model.form, decoder_of(self._model)
        if pairs := self._waiting.add(entries, time.time()):
            made = (joined(*pair, schema, form, decoder) for pair in pairs)
            answers, labels, lines = zip(*made, strict=True)
            self._joined += lines
            if served := list(filter(None, answers)):
                self._scoreboard.add_answers(served, list(compress(labels, answers)))
                self._totals["rows_scored"] += len(served)
        self._expire()

    def _expire(self) -> None:
        settings = self._settings
        self._changed |= self._waiting.expire(
            time.time() - settings.labelwait, settings.labelrows, settings.labelmemory << 20
        )

    def _retune(self) -> None:
        before, self._tuning = self._tuning, read_serving_tuning(self._model, self._tuning)
        self._settings = self._model.serving.changed(values_of(self._tuning))
        if self._tuning != before:
            row = self._model.record(TRAINING).get("rows_learned", 0)
            self._events += map(retuning_event, changes_between(before, self._tuning, row))
            self._changed = True

    def _checkpoint(self) -> dict[str, Any]:
        model, trend = self._model, self._scoreboard.scores.trend
        point = {
            "rows": self._totals["rows_classified"],
            "scored": trend.rows,
            "mae" if model.schema.regression else "accuracy": trend.recent(),
        }
        name = next(self._names)
        record = {
            "offsets": dict(self._offsets),
            "totals": dict(self._totals),
            "tuning": self._tuning,
            "labels": {**self._waiting.counts, "waiting_bytes": self._waiting.size},
            "waiting": self._waiting.save(lambda segment: self._write("waiting", segment)),
            "scores": self._write("scores", self._scoreboard.to_parts()),
            "journal": write_journal(model, SERVING, self._record, name, point, self._events),
        }
        features = len(model.schema.features)
        if messages := numbered(self._joined, features, self._epoch, self._messages):
            record["joined"] = self._write("joined", messages)
            self._messages += len(messages)
        return record

    def _write(self, kind: str, value: Any) -> str:
        return self._chunks.write(f"{kind}:{next(self._names)}", value)
