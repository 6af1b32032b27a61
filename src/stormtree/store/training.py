"""One epoch of training on a cluster, as PHTBolt runs it: batches in, commits out.

The work is a generator. It yields a `Request` when it needs the shards, and is resumed with what
they replied, so the bolt stays free to take tuples in the meantime.
"""

import time
from collections.abc import Generator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from stormtree.data.codebook import TOO_MANY_CLASSES
from stormtree.data.rows import Rows
from stormtree.pht.orders import COUNT, LOAD, SAVE, Decisions, Report
from stormtree.store.checkpoints import Checkpoints, chunks_in
from stormtree.store.ledger import Ledger
from stormtree.store.models import StoredModel
from stormtree.store.tuning import Tuning, created_tuning, values_of
from stormtree.transport.batches import Origin
from stormtree.transport.clients import Sender

# Under load, commits are spaced so that they take a tenth of the time, within these seconds.
_COMMIT_SECONDS = (1.0, 4.0)
# A stream that pauses this long is committed at once.
_QUIET_SECONDS = 0.3
_KEPT_RETUNINGS = 100


class Request(NamedTuple):
    kind: str
    payloads: list[Any]  # one for each shard that is asked


Steps = Generator[Request, Any, None]


class Superseded(Exception):
    """A commit was refused, so this epoch is over."""


class Training:
    def __init__(
        self, model: StoredModel, ledger: Ledger, sender: Sender, epoch: int, record: dict[str, Any]
    ) -> None:
        self._model, self._ledger, self._sender, self._epoch = model, ledger, sender, epoch
        self._checkpoints = Checkpoints(model)
        self._trainer = self._checkpoints.load_trainer(record)
        self._record: dict[str, Any] = {
            "offsets": {},
            "rows_rejected": 0,
            "unknown_fields": 0,
            "tuning": created_tuning(model),
        } | record
        self._hands: list[list[int]] = []
        self._saved_shards = record.get("checkpoint", {}).get("shards")
        self._commits, self._uncommitted = 0, False
        self._next_commit = self._quiet_from = 0.0

    def follow(self, tuning: Tuning, hands: list[list[int]]) -> Steps:
        """Take on the settings, and a deal of attributes with a hand for every ParallelBolt.

        A change is committed, with its row number, before another row is learned.
        """
        if not self._hands:
            yield from self._deal(hands)
        if tuning != self._record["tuning"]:
            grower, before = self._trainer.grower, values_of(self._record["tuning"])
            grower.retune(grower.settings.changed(values_of(tuning)))
            retunings = self._record.get("retunings", []) + [
                {"row": grower.rows, "setting": name, "value": new["value"], "key": new["key"]}
                for name, new in tuning.items()
                if new["value"] != before[name]
            ]
            self._record |= {"tuning": tuning, "retunings": retunings[-_KEPT_RETUNINGS:]}
            yield from self._commit()
        if hands != self._hands:  # Shards pass their counts on through a checkpoint.
            if self._uncommitted:
                yield from self._commit()
            yield from self._deal(hands)

    def learn(self, batch: dict[str, Any]) -> Steps:
        """Learn what TransformBolt made of a batch."""
        origin, rows = Origin(*batch["origin"]), Rows(*batch["rows"])
        codebook, grower = self._trainer.codebook, self._trainer.grower
        labels = codebook.encode_labels(rows, grow=True)
        no_code = batch["places"][labels < 0].tolist()
        rejections = batch["rejections"] + [(*place, TOO_MANY_CLASSES) for place in no_code]
        for key, value in origin.rejections(rejections):
            self._sender.send(self._model.topics["rejected"], value, key)
        values = codebook.encode(rows.select(labels >= 0), grow=True)
        learning = grower.learn(values, labels[labels >= 0], np.ones(values.shape[1]))
        with suppress(StopIteration):
            order = next(learning)
            while True:
                self._saved_shards = None
                block = len(grower.window) - grower.open_rows, len(grower.window)
                payloads = [
                    (order, grower.window.segment(*block, hand)) for hand in self._hands if hand
                ]
                report, accepted = yield Request(COUNT, payloads)
                order = learning.send(Decisions(Report(*report), accepted))
        self._record["offsets"] |= origin.position
        self._record["rows_rejected"] += len(rejections)
        self._record["unknown_fields"] += batch["unknown_fields"]
        self._uncommitted, self._quiet_from = True, time.monotonic() + _QUIET_SECONDS

    def commit_if_due(self) -> Steps:
        if self._uncommitted and time.monotonic() >= min(self._next_commit, self._quiet_from):
            yield from self._commit()

    def _deal(self, hands: list[list[int]]) -> Steps:
        yield Request(LOAD, [(self._record.get("checkpoint"), hand) for hand in hands])
        self._hands = hands

    def _commit(self) -> Steps:
        started = time.monotonic()
        self._commits += 1
        name = f"{self._epoch}.{self._commits}"
        if self._saved_shards is None:
            names = [f"counts:{name}:{number}" for number, hand in enumerate(self._hands) if hand]
            self._saved_shards = yield Request(SAVE, names)
        self._record |= self._checkpoints.save_trainer(
            self._trainer, self._saved_shards, self._record, name
        )
        self._sender.flush()  # A row counts as set aside only once its rejection has arrived.
        if not self._ledger.commit(self._epoch, self._record, chunks_in(self._record)):
            raise Superseded
        shortest, longest = _COMMIT_SECONDS
        self._next_commit = started + min(max(10 * (time.monotonic() - started), shortest), longest)
        self._uncommitted = False
