import time
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from stormtree.base.errors import StormtreeError
from stormtree.kafka.batches import Batch
from stormtree.kafka.groups import GroupMirror, group_name
from stormtree.kafka.internals import receive_in_bulk
from stormtree.kafka.reading import TopicReader
from stormtree.kafka.record_batches import warm_up
from stormtree.redis import activity
from stormtree.redis.models import TRAINING
from stormtree.redis.snapshots import newest_version
from stormtree.storm.outages import is_outage
from stormtree.storm.tasks import BatchSpout

_MIRROR_RETRY_SECONDS = 30


class KafkaSpout(BatchSpout):
    """Reads the topics of the topology's job."""

    # On a live topic, messages wait this many seconds at most for earlier ones on other partitions.
    hold = 0.5

    def set_up(self, conf: dict[str, Any], context: dict[str, Any]) -> None:
        super().set_up(conf, context)
        self._repeat(self._show_progress)

    def prepare(self, conf: dict[str, Any]) -> None:
        topics = self.model.topics_of(self.job)
        features, warn = len(self.model.schema.features), partial(activity.post_notice, self.model)
        receive_in_bulk()
        warm_up(writing=False)
        self._reader = TopicReader(self.environment, topics, features, warn, self.hold)
        self._ready = self.job == TRAINING
        self._mirror = GroupMirror(self.environment, group_name(self.model_name, self.job), topics)

    def details(self) -> dict[str, Any]:
        problem = self._reader.problem
        return super().details() | ({"state": "waiting", "problem": problem} if problem else {})

    def _show_progress(self) -> None:
        try:
            self._mirror.show(self.model.record(self.job).get("offsets", {}))
        except StormtreeError as error:
            if not is_outage(error):  # The reader reports outages.
                activity.post_notice(self.model, str(error))
            time.sleep(_MIRROR_RETRY_SECONDS)

    def seek(self, offsets: Mapping[str, int]) -> None:
        self._reader.seek(offsets)

    def read(self) -> Iterable[Batch]:
        # Rows to classify wait in Kafka until there is a tree to ask.
        self._ready = self._ready or newest_version(self.model) > 0
        with self.waiting():
            if not self._ready:
                time.sleep(0.2)
                return []
            # Acks wait behind this call, but none is needed until there is more to send.
            return self._reader.poll(wait_ms=100 if self.in_flight else 250)
