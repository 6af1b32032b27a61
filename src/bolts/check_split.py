from typing import Any

from stormtree.packing import pack, unpack
from stormtree.pht.decide import decide, merge
from stormtree.pht.orders import COUNT, Bound, Report
from stormtree.storm.jobs import ModelBolt


class CheckSplitBolt(ModelBolt):
    """Gathers the ParallelBolts' replies, decides the splits, and returns them to PHTBolt."""

    outputs = ("epoch", "step", "payload")

    def prepare(self, conf: dict[str, Any]) -> None:
        self._request = (0, 0)
        self._replies: list[Any] = []

    def process(self, tup: Any) -> None:
        epoch, step, kind, asked, payload = tup.values
        if (epoch, step) < self._request:
            return
        if (epoch, step) > self._request:
            self._request, self._replies = (epoch, step), []
        self._replies.append(unpack(payload))
        if len(self._replies) < asked:
            return
        reply: Any = self._replies
        if kind == COUNT:
            merged = merge([Report(*report) for report, _ in self._replies])
            reply = decide(merged, Bound(*self._replies[0][1]))
        self.emit([epoch, step, pack(reply)])
