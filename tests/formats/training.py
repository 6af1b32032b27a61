"""What the pht and forest topologies do, in one process and with one shard."""

from types import SimpleNamespace

from stormtree.base.packing import pack, unpack
from stormtree.data.message_columns import Messages
from stormtree.jobs.training.batches import typed_batch
from stormtree.jobs.training.driver import START
from stormtree.jobs.training.forest import ForestTraining
from stormtree.jobs.training.pht import PHTTraining, RemoteShard
from stormtree.kafka.batches import Origin
from stormtree.learners.forest.shard import TreeShard
from stormtree.learners.pht.hoeffding import decide, merge
from stormtree.learners.pht.requests import Bound
from stormtree.learners.pool import NO_WORKERS
from stormtree.redis.commit import Lease
from stormtree.redis.models import TRAINING
from stormtree.redis.tuning import created_tuning, read_tuning

# Unless a row is rejected, training has nothing to send to Kafka.
_NO_SENDER = SimpleNamespace(flush=lambda: None)


def resume_training(model, topic, messages, sender=_NO_SENDER):
    """Start from the last commit, learn the topic's next messages, and return once committed."""
    lease = Lease(model, TRAINING, "topology", "writer")
    epoch, record, _ = lease.join()
    record = {"offsets": {}, "tuning": created_tuning(model)} | record
    start = record["offsets"].get(f"{topic}:0", 0)
    end = start + len(messages)
    batch = typed_batch(model, Origin.of_range(topic, start, end), Messages.of(messages))
    batches, is_pht = [unpack(pack(batch))], model.settings.family == "pht"
    share = list(range(len(model.schema.features))) if is_pht else 0
    inbox = SimpleNamespace(
        allocation=(read_tuning(model, record["tuning"]), [share]),
        has_batch=lambda: bool(batches),
        take_batch=lambda: batches.pop() if batches else None,
        finish_batch=lambda: None,
    )
    job = (PHTTraining if is_pht else ForestTraining)(model, lease, sender, epoch, record)
    steps, replies = job.run(inbox), None
    while model.record(TRAINING).get("offsets", {}).get(f"{topic}:0") != end:
        if (request := steps.send(replies)) is None:
            replies = None
            continue
        method, (arguments,) = unpack(pack(request))
        if method == START:
            shard = RemoteShard(model, *arguments) if is_pht else TreeShard(NO_WORKERS)
            replies = [None]
            continue
        reply = getattr(shard, method)(*arguments)
        if is_pht:  # CheckSplitBolt stands between the shards and the trainer.
            reply = decide(merge([reply[0]]), Bound(*reply[1])) if method == "count" else [reply]
        replies = [unpack(pack(reply))]
