"""source → hub ⇒ echo (each task, directly) → hub, which writes what came back to Redis."""

import os
import sys
import time

import numpy as np
import redis
from streamparse import Stream

from stormtree.storm.components import Bolt, Spout

print("printed at import")

VALUES = [
    *(None, True, False),
    *(0, -1, -33, 200, -200, 70_000, -70_000, 2**32 - 1, -(2**63), 2**63 - 1, 2**64 - 1),
    *(0.1, -0.0, 1.7e308, float("inf"), float("nan")),
    *("", "naïve 🌳\nend\n", "x" * 300, "x" * 70_000),
    *(b"", b"\x00\xff" * 200, bytes(range(256)) * 4096),
    *([], [1, [2.5, None, [b"3"]]], list(range(70_000))),
    *({}, {"z": 1, "a": {7: [None]}, "m": None}, dict.fromkeys(range(99, 0, -1))),
]


class Source(Spout):
    outputs = ("values",)

    def initialize(self, conf, context):
        self.store = redis.Redis.from_url(self.environment.redis)
        self.is_due = True
        time.sleep(conf.get("probe.pause", 0))

    def next_tuple(self):
        if self.is_due:
            self.emit([VALUES], tup_id=1)
            self.is_due = False

    def ack(self, tup_id):
        self.store.hset(self.model_name, "acked", tup_id)

    def fail(self, tup_id):
        self.is_due = True


class Hub(Bolt):
    outputs = (Stream(["values"], name="out", direct=True),)

    def initialize(self, conf, context):
        self.store = redis.Redis.from_url(self.environment.redis)
        time.sleep(conf.get("probe.pause", 0))

    def process(self, tup):
        if tup.component == "source":
            for task in self.task_ids("echo"):
                self.emit(tup.values, stream="out", direct_task=task)
            try:
                self.emit([np.arange(3)], stream="out", direct_task=task)
            except TypeError as error:
                self.store.hset(self.model_name, "unencodable", str(error))
        else:
            is_same = repr(tup.values.values) == repr(VALUES)
            self.store.hset(self.model_name, f"echo {tup.task}", str(is_same))

    def process_tick(self, tup):
        self.ack(tup)  # on top of the base class's own
        self.store.hincrby(self.model_name, "ticks")
        if self.store.hdel(self.model_name, "crash"):
            raise RuntimeError("asked to crash")

    def report_load(self, load):
        self.store.hset(self.model_name, "busy", load["busy"])


class Echo(Bolt):
    outputs = (Stream(["values"], name="back"),)

    def process(self, tup):
        os.write(1, b"\xc1 straight to the descriptor\n")
        print("noise " * 50_000, file=sys.stderr)
        print("printed in process")
        self.emit(tup.values, stream="back")
