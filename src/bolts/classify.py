import time
from dataclasses import replace
from typing import Any

from streamparse import Stream

from stormtree.base.packing import pack, pack_text, unpack
from stormtree.data.messages import warm_up
from stormtree.jobs.serving.answering import Answering
from stormtree.kafka.batches import Batch
from stormtree.storm.tasks import BATCH, ModelBolt

_REFRESH_SECONDS = 0.5


class ClassifyBolt(ModelBolt):
    """Answers rows with the snapshot that is served, and reads late labels."""

    outputs = (Stream(BATCH, name="answers"), Stream(BATCH, name="outcomes"))

    def prepare(self, conf: dict[str, Any]) -> None:
        self.model = replace(self.model, serving=self.model.serving.with_options(conf))
        warm_up()
        self._answering, self._refreshed = Answering(self.model), time.monotonic()

    def process(self, tup: Any) -> None:
        epoch, serial, payload = tup.values
        self._refresh()
        written, outcomes = self._answering.take(*Batch.from_parts(unpack(payload)))
        self.emit([epoch, serial, pack_text(written)], stream="answers")
        self.emit([epoch, serial, pack(outcomes)], stream="outcomes")

    def process_tick(self, tup: Any) -> None:
        self._refresh()

    def details(self) -> dict[str, Any]:
        return self._answering.details

    def _refresh(self) -> None:
        if not self._answering.version or time.monotonic() > self._refreshed + _REFRESH_SECONDS:
            self._answering.refresh()
            self._refreshed = time.monotonic()
