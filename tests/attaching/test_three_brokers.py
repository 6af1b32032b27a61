"""Reading and writing on three real brokers, while a leader is killed."""

import itertools
import subprocess
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import numpy as np
import pytest

from secured import broker_command, free_ports
from stormtree.base.environment import Environment
from stormtree.base.errors import StormtreeError
from stormtree.cluster.install import AGENT, KAFKA, TOOLS, install
from stormtree.data.message_columns import Messages
from stormtree.kafka import clients
from stormtree.kafka.reading import TopicReader
from stormtree.kafka.writing import TopicWriter
from support import wait_until

pytestmark = pytest.mark.servers
TOPIC, PARTITIONS, BATCH = "replicated", 6, 600


@pytest.fixture
def brokers(tmp_path):
    """The environment, and each broker's process by its id."""
    install([TOOLS, AGENT, KAFKA], print)
    ports, processes = free_ports(6), {}
    addresses = [f"127.0.0.1:{port}" for port in ports]
    with ExitStack() as stack:
        for node in range(3):
            (folder := tmp_path / str(node)).mkdir()
            settings = {
                "node.id": node,
                "controller.quorum.voters": ",".join(f"{n}@{addresses[3 + n]}" for n in range(3)),
                "listeners": f"PLAINTEXT://{addresses[node]},CONTROLLER://{addresses[3 + node]}",
                "default.replication.factor": 3,
                "min.insync.replicas": 2,
                "broker.heartbeat.interval.ms": 500,
                "broker.session.timeout.ms": 4_000,
            }
            log = stack.enter_context((folder / "broker.log").open("w"))
            command = broker_command(folder, settings)
            processes[node] = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
            stack.callback(processes[node].wait)
            stack.callback(processes[node].kill)
        environment = Environment("three", ",".join(addresses[:3]), "unused", "unused")

        def are_up():
            with suppress(StormtreeError), closing(clients.admin(environment)) as admin:
                return len(admin.describe_cluster()["brokers"]) == 3

        wait_until(are_up, timeout=180, interval=1)
        yield environment, processes


def partitions_of(environment):
    with closing(clients.admin(environment)) as admin:
        return admin.describe_topics([TOPIC])[0]["partitions"]


def write_until(environment, done):
    """Returns how many messages were written. Each holds its number."""
    with closing(TopicWriter(environment, TOPIC)) as writer:
        for start in itertools.count(0, BATCH):
            if done.is_set():
                return start
            numbers = np.arange(start, start + BATCH)
            values = [b"%d" % number for number in numbers.tolist()]
            writer.write(Messages.of(values), TOPIC, numbers % PARTITIONS)


def test_nothing_is_lost_or_doubled_when_a_leader_is_killed(brokers):
    environment, processes = brokers
    clients.create_topics(environment, [TOPIC], PARTITIONS)
    described = partitions_of(environment)
    assert [len(partition["replica_nodes"]) for partition in described] == [3] * PARTITIONS
    read, warnings, done = [[] for _ in range(PARTITIONS)], [], threading.Event()
    reader = TopicReader(environment, [TOPIC], 1, warnings.append)

    def read_to(count):
        def has_enough():
            for origin, messages in reader.poll(200):
                places = origin.partitions.tolist(), origin.offsets.tolist()
                for partition, offset, value in zip(*places, messages.values.items(), strict=True):
                    assert offset == len(read[partition])
                    read[partition].append(int(value))
            if writing.done():
                writing.result()
            return min(map(len, read)) >= count

        wait_until(has_enough, timeout=90, interval=0)

    with closing(reader), ThreadPoolExecutor(1) as pool:
        reader.seek({})
        writing = pool.submit(write_until, environment, done)
        try:
            read_to(3_000)
            processes[partitions_of(environment)[0]["leader_id"]].kill()
            read_to(max(map(len, read)) + 10_000)
        finally:
            done.set()
        written = writing.result()
        read_to(written // PARTITIONS)
    assert not warnings
    assert [n for n, times in Counter(itertools.chain(*read)).items() if times > 1] == []
    assert read == [list(range(first, written, PARTITIONS)) for first in range(PARTITIONS)]
