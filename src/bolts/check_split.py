from typing import Any

from stormtree.base.packing import pack
from stormtree.jobs.training.driver import Replies
from stormtree.learners.pht.hoeffding import decide, merge
from stormtree.learners.pht.requests import Bound, Report
from stormtree.storm.driver import CALL, gather
from stormtree.storm.tasks import ModelBolt


class CheckSplitBolt(ModelBolt):
    """Gathers the ParallelBolts' replies, decides the splits, and sends PHTBolt a single reply."""

    outputs = CALL

    def prepare(self, conf: dict[str, Any]) -> None:
        self._replies = Replies()

    def process(self, tup: Any) -> None:
        reply: Any = gather(self._replies, tup)
        if not reply:
            return
        if tup.values.method == "count":
            reports, bounds = zip(*reply, strict=True)
            reply = decide(merge([Report(*report) for report in reports]), Bound(*bounds[0]))
        self.emit([*tup.values[:3], 0, 1, pack(reply)])
