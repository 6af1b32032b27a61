"""Each daemon's configuration. Relative paths start at the daemon's own folder."""

import shlex
from pathlib import Path
from typing import Any

from stormtree.base.environment import LOOPBACK, MAX_MESSAGE_BYTES

from . import java
from .ports import Ports

WORKER_HEAP_MB = 512
# With a smaller young generation, every few batches would cost a full collection.
WORKER_YOUNG_HEAP = ["-Xms160m", "-Xmn96m"]
KAFKA_BATCH_OVERHEAD = 2**16

# Storm settings that make a topology start in seconds, in local mode too.
QUICK_START = {
    "nimbus.monitor.freq.secs": 1,
    "supervisor.monitor.frequency.secs": 1,
    "task.refresh.poll.secs": 2,
    "storm.metricstore.class": "org.apache.storm.metricstore.NoOpMetricStore",
}

# Storm settings that replace a lost host's workers in half a minute instead of two.
QUICK_RECOVERY = {
    # Shorter than the others, or Nimbus would give the work back to the lost supervisor.
    "storm.zookeeper.session.timeout": 12_000,
    "storm.zookeeper.connection.timeout": 12_000,
    "nimbus.task.timeout.secs": 20,
    # A worker that takes longer to start is moved and starts again, which adds to a host's load.
    "nimbus.task.launch.secs": 100,
    "supervisor.worker.timeout.secs": 20,
    # How long a Nimbus that has just started waits to hear from every supervisor
    "supervisor.worker.heartbeats.max.timeout.secs": 20,
}


def zookeeper(ports: Ports) -> dict[str, Any]:
    return {
        "dataDir": "./state",
        "tickTime": 1000,  # sessions expire on a tick
        "clientPortAddress": LOOPBACK,
        "clientPort": ports.zookeeper,
        "maxClientCnxns": 0,  # every client comes from the same address
        "admin.enableServer": "false",
        "preAllocSize": 4096,
        "autopurge.purgeInterval": 1,
    }


def storm(ports: Ports, folder: Path) -> dict[str, Any]:
    return {
        **QUICK_START,
        **QUICK_RECOVERY,
        "storm.local.dir": str(folder),
        "storm.local.hostname": LOOPBACK,
        "storm.log4j2.conf.dir": str(folder / "conf"),
        "storm.zookeeper.servers": [LOOPBACK],
        "storm.zookeeper.port": ports.zookeeper,
        "storm.daemon.metrics.reporter.plugins": [],
        "nimbus.seeds": [LOOPBACK],
        "nimbus.thrift.port": ports.nimbus,
        "nimbus.thrift.threads": 8,
        # The blacklist goes by host, so one restarted supervisor would count against all four.
        "blacklist.scheduler.tolerance.count": 1_000_000,
        "supervisor.thrift.threads": 4,
        "worker.heartbeat.frequency.secs": 3,
        "supervisor.worker.shutdown.sleep.secs": 1,
        "worker.childopts": [*java.server_options(WORKER_HEAP_MB), *WORKER_YOUNG_HEAP],
        "worker.metrics": {},  # these read cgroups
    }


def kafka(ports: Ports) -> dict[str, Any]:
    broker = f"PLAINTEXT://{LOOPBACK}:{ports.kafka}"
    controller = f"{LOOPBACK}:{ports.kafka_controller}"
    return {
        "process.roles": "broker,controller",
        "node.id": 1,
        "controller.quorum.voters": f"1@{controller}",
        "controller.listener.names": "CONTROLLER",
        "listeners": f"{broker},CONTROLLER://{controller}",
        "advertised.listeners": broker,
        "log.dirs": "topics",
        # With no replica, a power cut would take back answers whose offsets Redis has committed.
        "log.flush.interval.messages": 1,
        # A broker that was killed can come back once its old session has run out.
        "broker.session.timeout.ms": 6_000,
        "broker.heartbeat.interval.ms": 1_000,
        "auto.create.topics.enable": "false",
        "message.max.bytes": MAX_MESSAGE_BYTES + KAFKA_BATCH_OVERHEAD,
        "socket.send.buffer.bytes": -1,  # leave both to the system, which grows them as needed
        "socket.receive.buffer.bytes": -1,
        "num.network.threads": 2,
        "num.io.threads": 4,
        "log.cleaner.dedupe.buffer.size": 8 * 2**20,  # 128 MB of heap otherwise
        "group.initial.rebalance.delay.ms": 0,
        "offsets.topic.num.partitions": 1,
        "offsets.topic.replication.factor": 1,
        "transaction.state.log.num.partitions": 1,
        "transaction.state.log.replication.factor": 1,
        "transaction.state.log.min.isr": 1,
    }


def redis(ports: Ports) -> dict[str, Any]:
    return {
        "bind": LOOPBACK,
        "port": ports.redis,
        "maxmemory-policy": "noeviction",
        "appendonly": "yes",
        "appendfsync": "everysec",
        "save": '""',
        # Checkpoints replace each other, so a rewrite shrinks the log to the live data.
        "auto-aof-rewrite-min-size": "256mb",
        "auto-aof-rewrite-percentage": 100,
        "rdbcompression": "no",
    }


def worker_launcher() -> str:
    """Stands in for `java` in a supervisor.

    Storm starts each worker under a second JVM that only copies its stdout to a log. Skipping
    that saves its memory and start-up time; the supervisor logs the worker's stdout instead.
    """
    return (
        "#!/bin/sh\n"
        'while [ "$1" != org.apache.storm.LogWriter ]; do shift || exit 1; done\n'
        "shift 2\n"
        f'exec {shlex.quote(java.program())} "$@"\n'
    )
