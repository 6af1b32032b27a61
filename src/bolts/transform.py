from typing import Any

from stormtree.base.packing import pack, unpack
from stormtree.data.messages import warm_up
from stormtree.jobs.training.batches import typed_batch
from stormtree.kafka.batches import Batch
from stormtree.storm.tasks import BATCH, ModelBolt


class TransformBolt(ModelBolt):
    """Turns messages into typed rows."""

    outputs = BATCH

    def prepare(self, conf: dict[str, Any]) -> None:
        warm_up()

    def process(self, tup: Any) -> None:
        epoch, serial, payload = tup.values
        batch = Batch.from_parts(unpack(payload))
        self.emit([epoch, serial, pack(typed_batch(self.model, *batch))])
