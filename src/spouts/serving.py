import time
from collections.abc import Iterable
from contextlib import closing
from typing import Any

from spouts.kafka import KafkaSpout
from stormtree.kafka import clients
from stormtree.kafka.batches import Batch
from stormtree.kafka.progress import progress
from stormtree.redis.models import TRAINING

_CHECK_SECONDS = 2.0


class ServingSpout(KafkaSpout):
    """Reads rows to classify, and their late labels.

    Rows wait until there is a model. If only late labels can train it, they are answered with null.
    """

    hold = 0  # An answer is better given at once than in order.

    def prepare(self, conf: dict[str, Any]) -> None:
        super().prepare(conf)
        self._next_check = 0.0

    def read(self) -> Iterable[Batch]:
        is_due = time.monotonic() > self._next_check
        if is_due or not self._ready:
            classes = self.model.record(TRAINING).get("most_classes", 0)
            self._reader.classes[self.model.topics["classify"]] = classes
        batches = super().read()
        if is_due:
            self._ready = self._ready or self._has_only_labels()
            self._next_check = time.monotonic() + _CHECK_SECONDS
        return batches

    def _has_only_labels(self) -> bool:
        topics = self.model.topics
        with closing(clients.consumer(self.environment)) as consumer:
            if not progress(consumer, topics["labels"], {}).lag:
                return False
            # Training has read its topic and found no label, or there is nothing to read.
            has_read = "rows_learned" in self.model.record(TRAINING)
            return has_read or not progress(consumer, topics["train"], {}).lag
