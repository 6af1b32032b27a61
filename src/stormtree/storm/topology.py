"""What all topologies share."""

import os
from collections.abc import Mapping
from typing import Any

from streamparse.thrift import GlobalStreamId

from stormtree.base.errors import StormtreeError

MODEL_OPTION = "stormtree.model"
JOB_OPTION = "stormtree.job"
LEARNER_OPTION = "stormtree.learner"
FILE_OPTION = "stormtree.file"
PARK = "org.apache.storm.policy.WaitStrategyPark"
# Work that shows no progress for this long is done again, even if its tasks are busy.
LONGEST_STEP_SECONDS = 300


def _parallel_tasks() -> int:
    text = os.environ.get("STORMTREE_TASKS") or "4"
    if not text.isdecimal() or int(text) < 1:
        raise StormtreeError(f"STORMTREE_TASKS is {text!r}, not a whole number of at least 1.")
    return int(text)


TASKS = _parallel_tasks()

CONFIG: dict[str, Any] = {
    "topology.multilang.serializer": "stormtree.MessagePackSerializer",
    "topology.kryo.register": ["java.util.LinkedHashMap"],  # This carries dicts between workers.
    "topology.workers": 4,
    # glibc would hand each batch's memory back to the system, and fault it in again for the next.
    "topology.environment": {
        "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
        "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
        "MALLOC_ARENA_MAX": "1",
    },
    "topology.acker.executors": 1,
    "topology.tick.tuple.freq.secs": 1,
    "topology.enable.message.timeouts": True,  # Local mode would turn them off.
    "topology.message.timeout.secs": LONGEST_STEP_SECONDS,
    "topology.max.spout.pending": 1024,  # Spouts have their own limit; this one counts lost tuples.
    "topology.subprocess.timeout.secs": 25,  # A frozen process is replaced after this long.
    # A worker would wait ten minutes to hand its last tuples to a frozen one.
    "storm.messaging.netty.flush_timeout_ms": 1000,
    # Queues count tuples, and ours are batches: the usual 32,768 would exhaust the heap.
    "topology.executor.receive.buffer.size": 128,
    "topology.transfer.buffer.size": 128,
    "topology.shellbolt.max.pending": 16,
    "topology.disable.loadaware.messaging": True,  # It keeps a shuffle in one worker.
    # Storm polls its queues. Its default strategy spins after every tuple, ticks included.
    "topology.bolt.wait.strategy": PARK,
    "topology.bolt.wait.park.microsec": 1000,
    "topology.backpressure.wait.strategy": PARK,
    "topology.backpressure.wait.park.microsec": 1000,
    # Each poll of a spout is a round trip to Python, so an idle one is asked less often.
    "topology.spout.wait.strategy": PARK,
    "topology.spout.wait.park.microsec": 5000,
    "topology.spout.recvq.skips": 0,
}


def back_edge(component: str, stream: str = "default") -> GlobalStreamId:
    """A key for `inputs` that names a bolt declared further down, to close a loop.

    A loop with full queues deadlocks, so the bolts in it must bound what they have in flight.
    """
    return GlobalStreamId(componentId=component, streamId=stream)


def model_name(options: Mapping[str, Any]) -> str:
    name = options.get(MODEL_OPTION)
    if name is None or name == "":
        raise StormtreeError(f"No model is named. Give sparse `-o {MODEL_OPTION}=NAME`.")
    if isinstance(name, str) or type(name) is int:
        return str(name)
    raise StormtreeError(
        f"sparse read the model's name as YAML, which made it {name!r}. "
        f"Quote it: -o '{MODEL_OPTION}=\"NAME\"'."
    )
