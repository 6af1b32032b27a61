from typing import Any

from stormtree.jobs.training.pht import RemoteShard
from stormtree.storm.driver import ShardBolt


class ParallelBolt(ShardBolt):
    """Holds the counts, and the window's columns, of its own attributes alone."""

    def start(self, checkpoint: Any, features: list[int]) -> None:
        self.shard = RemoteShard(self.model, checkpoint, features)

    def details(self) -> dict[str, Any]:
        return self.shard.details() if self.shard else {"attributes": [], "count_bytes": 0}
