from typing import Any

from stormtree.learners.forest.shard import TreeShard
from stormtree.learners.pool import WorkerPool
from stormtree.storm.driver import ShardBolt


class TreesBolt(ShardBolt):
    """Finds the rows' leaves in its own trees, while a second thread grows candidates."""

    def prepare(self, conf: dict[str, Any]) -> None:
        super().prepare(conf)
        self.shard = TreeShard(WorkerPool(threads=2))

    def start(self) -> None:
        self.shard.clear()

    def details(self) -> dict[str, Any]:
        return {"trees": self.shard.voting, "trees_grown": self.shard.grown}
