from typing import Any

from stormtree.base.errors import StormtreeError
from stormtree.learners.sprint.shard import Shard
from stormtree.redis.commit import FENCED
from stormtree.storm.driver import ShardBolt

THREADS_OPTION = "stormtree.threads"


class AttributeListBolt(ShardBolt):
    """Holds the lists of its own attributes alone. It sorts, scans and divides them."""

    def prepare(self, conf: dict[str, Any]) -> None:
        super().prepare(conf)
        self._threads = max(int(conf.get(THREADS_OPTION, 2)), 1)
        self.start([])

    def start(self, features: list[int]) -> None:
        if self.shard:
            self.shard.close()
        self.shard, self._features = Shard(features, self.model.settings, self._threads), features

    def call(self, method: str, arguments: list[Any]) -> Any:
        try:
            return super().call(method, arguments)
        except (StormtreeError, MemoryError) as error:
            return f"task {self.task_id}: {error}"  # A reply in text fails the build.

    def process_tick(self, tup: Any) -> None:
        """Free the lists once their build has ended."""
        if self.epoch != FENCED and self.lease.follow().epoch != self.epoch:
            self.epoch = FENCED
            self.start([])

    def details(self) -> dict[str, Any]:
        return {"attributes": [self.model.schema.features[own] for own in self._features]}
