"""Models in the tests' Redis, and serving's steps on them without Storm."""

import json
import uuid

from stormtree.base.packing import pack, unpack
from stormtree.data.message_columns import Messages
from stormtree.jobs.serving.answering import Answering
from stormtree.jobs.serving.evaluation import Evaluation
from stormtree.jobs.serving.record import chunks_in, joined_messages
from stormtree.kafka.batches import Origin
from stormtree.redis.commit import Lease
from stormtree.redis.lifecycle import import_learner
from stormtree.redis.models import SERVING, TRAINING, StoredModel, connect, usual_topics
from stormtree.redis.serving_settings import ServingSettings
from stormtree.redis.snapshots import Progress, with_progress


def store(cluster, estimator, learned=True, **serving):
    name, learner, environment = uuid.uuid4().hex, estimator._model, cluster.environment
    model = StoredModel(
        name, learner.codebook.schema, learner.settings, usual_topics(name), "json", environment,
        connect(environment), ServingSettings().changed(serving),
    )  # fmt: skip
    model.create()
    if learned:
        import_learner(model, learner, "a file", overwrite=False)
    return model


def store_snapshot(cluster, estimator, **serving):
    """A model of any learner that can be served, with no checkpoint to learn on from."""
    model, learner = store(cluster, estimator, learned=False, **serving), estimator._model
    progress = Progress(learner.rows, "", learner.summary(), {}, learner.predictor)
    record = with_progress(model, {}, progress, "first")
    model.client.hset(model.key(TRAINING), "record", json.dumps(record))
    return model


class Epoch:
    """Does what the three serving bolts do in one epoch. A new instance stands for a restart."""

    def __init__(self, model):
        self.model, self._lease = model, Lease(model, SERVING, "topology", uuid.uuid4().hex)
        self._epoch, record, _ = self._lease.join()
        self.answering, self.evaluation = Answering(model), Evaluation(model, self._epoch, record)
        self.sent = joined_messages(model, record)

    def take(self, role, records, keys=()):
        messages = [json.dumps(r).encode() if type(r) is dict else r for r in records]
        origin = Origin.of_range(self.model.topics[role], 0, len(messages))
        written, details = self.answering.take(origin, Messages.of(messages, keys))
        self.evaluation.take(unpack(pack(details)))
        return written.answers and list(map(json.loads, written.answers.lines()))

    def checkpoint(self):
        self.evaluation._checkpointed -= 1
        return self.evaluation.checkpoint_if_due()

    def commit(self):
        record = self.checkpoint()
        assert self._lease.commit(self._epoch, record, chunks_in(record))
        self.sent += joined_messages(self.model, record)
