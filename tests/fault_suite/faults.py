"""The faults. Each is a context: recovery is timed inside it, from when the servers are back.

Every signal goes to a process that this cluster's own daemons or tasks have recorded.
"""

import os
import time
from contextlib import closing, contextmanager, suppress
from functools import partial

import psutil
from kafka import KafkaAdminClient

from fault_suite.answers import FILES
from stormtree import cluster
from stormtree.base import folders
from stormtree.cluster import processes
from stormtree.cluster.daemons import all_daemons
from stormtree.redis.checkpoints import checkpoint_chunks
from stormtree.redis.commit import Lease
from stormtree.redis.models import TRAINING
from support import wait_until


def _daemon(name):
    return next(daemon for daemon in all_daemons() if daemon.name == name)


def _host_of(task):
    """A task's supervisor and all that runs under it, parents first."""
    daemon = next(daemon for daemon in all_daemons() if task in daemon.workers())
    family = processes.with_descendants([daemon.process(), *daemon.workers()])
    return sorted(family, key=lambda process: (process != daemon.process(), not process.children()))


def _kill(victims):
    for victim in victims:
        with suppress(psutil.NoSuchProcess):
            victim.kill()
    wait_until(lambda: not any(map(processes.is_alive, victims)), interval=0.02)


def _any_task(trial):
    return trial.rng.choice([task for _, some in sorted(trial.all_up().items()) for task in some])


def _trainer(trial):
    return trial.all_up()[trial.trainer][0]


@contextmanager
def kill_task(component, trial):
    _kill([trial.rng.choice(trial.all_up()[component])])
    yield


@contextmanager
def kill_worker(trial):
    task = _any_task(trial)
    _kill([next(parent for parent in task.parents() if parent.name() == "java")])
    wait_until(lambda: not processes.is_alive(task), what="the worker's task to end")
    yield


@contextmanager
def lose_supervisor(trial):
    """It stays away, with its workers, until the others have taken over."""
    _kill(_host_of(_any_task(trial)))
    yield
    cluster.up()


@contextmanager
def orphan_workers(trial):
    """The supervisor alone dies. Its workers run on, past the time that Nimbus would wait."""
    _kill(_host_of(_trainer(trial))[:1])
    time.sleep(25)
    yield
    cluster.up()


@contextmanager
def restart(name, trial):
    _kill([_daemon(name).process()])
    time.sleep(trial.rng.uniform(0, 5))
    cluster.up()
    yield


@contextmanager
def lose_last_writes(trial):
    """As after a power cut, Redis comes back without its last seconds, or in mid-write."""
    daemon = _daemon("redis")
    earlier = {log: log.stat().st_size for log in daemon.folder.glob("appendonlydir/*.incr.aof")}
    time.sleep(3)
    _kill([daemon.process()])
    log = max(daemon.folder.glob("appendonlydir/*.incr.aof"), key=os.path.getmtime)
    os.truncate(log, min(earlier.get(log, 0) + trial.rng.randrange(1_000), log.stat().st_size))
    cluster.up()
    yield


@contextmanager
def _frozen(victims):
    try:
        for victim in victims:
            victim.suspend()
        yield
    finally:
        for victim in reversed(victims):  # Tasks get to act before their supervisor can end them.
            with suppress(psutil.NoSuchProcess):
                victim.resume()
                time.sleep(0.5)


@contextmanager
def freeze_trainer(trial):
    with _frozen([_trainer(trial)]):
        yield


@contextmanager
def freeze_host(trial):
    """The trainer's whole host stands still, so the trainer lives to meet its replacement."""
    with _frozen(_host_of(_trainer(trial))):
        yield
        trial.flow.allowed = trial.flow.sent + len(trial.table) // 50
    trial.recover()


@contextmanager
def resubmit(topology, trial):
    trial.kill(topology)
    trial.tasks = trial.rng.choice([tasks for tasks in (1, 2, 3, 4) if tasks != trial.tasks])
    trial.submit(topology)
    yield


@contextmanager
def down_and_up(trial):
    cluster.down()
    cluster.up()
    yield


@contextmanager
def fill_redis(trial):
    client = trial.model.client
    client.config_set("maxmemory", client.info("memory")["used_memory"] // 2)
    try:
        trial.wait_for_problem("Redis is full")
    finally:
        client.config_set("maxmemory", 0)
    yield


@contextmanager
def damage_checkpoint(trial):
    """Training must stop, not start afresh. It goes on once the chunks are put back."""
    client, key = trial.model.client, trial.model.key(f"{TRAINING}:chunks")
    with _frozen([_trainer(trial)]):
        time.sleep(0.5)  # for a commit that is under way
        Lease(trial.model, TRAINING, client.hget(trial.model.key(TRAINING), "owner")).restart()
        record = trial.model.record(TRAINING)
        name = trial.rng.choice(checkpoint_chunks(record["checkpoint"]))
        whole = client.hget(key, name)
        if is_missing := trial.rng.random() < 0.5:
            client.hdel(key, name)
        else:
            client.hset(key, name, whole[:-1] + bytes([whole[-1] ^ 1]))
    trial.wait_for_problem("is missing" if is_missing else "damaged")
    time.sleep(3)
    assert trial.model.record(TRAINING) == record
    client.hset(key, name, whole)
    yield


@contextmanager
def fill_output(trial):
    """A limit on the size of OutputBolt's files stands in for a full disk."""
    (task,), file = trial.all_up()["classify/output"], trial.folder / FILES[trial.output]
    unlimited = task.rlimit(psutil.RLIMIT_FSIZE)
    task.rlimit(psutil.RLIMIT_FSIZE, (file.stat().st_size + 10_001, unlimited[1]))
    trial.wait_for_problem("answers cannot be written")
    task.rlimit(psutil.RLIMIT_FSIZE, unlimited)
    yield


@contextmanager
def fill_disk(trial):
    """Only for a cluster on a small file system of its own."""
    data = folders.data()
    assert data.is_mount() and psutil.disk_usage(str(data)).total < 4 << 30
    with (data / "ballast").open("wb", buffering=0) as ballast:
        deadline = time.monotonic() + 15
        while time.monotonic() < deadline:  # Take whatever a daemon gives back, too.
            try:
                ballast.write(bytes(1 << 20))
            except OSError:
                time.sleep(0.01)
    shown = trial.cluster.stormtree("cluster", "up", check=False)
    assert "is full" in shown.stderr
    (data / "ballast").unlink()
    cluster.up()
    yield


@contextmanager
def add_partition(trial):
    count = trial.flow.partitions + 1
    with closing(KafkaAdminClient(bootstrap_servers=trial.cluster.kafka)) as admin:
        admin.create_partitions({trial.model.topics[role]: count for role in ("train", "classify")})
    time.sleep(1)  # for the broker to learn of them
    trial.flow.partitions = count
    time.sleep(3)  # for rows to reach them
    yield


def faults_for(trial):
    """By name, every fault that applies to a running trial."""
    faults = {f"kill {name}": partial(kill_task, name) for name in sorted(trial.all_up())}
    faults |= {"kill a worker": kill_worker, "lose a supervisor": lose_supervisor}
    for name in ("nimbus", "zookeeper", "kafka", "redis"):
        faults[f"restart {name}"] = partial(restart, name)
    faults |= {f"resubmit {name}": partial(resubmit, name) for name in trial.topologies}
    faults |= {
        "orphan the workers": orphan_workers,
        "redis loses writes": lose_last_writes,
        "freeze the trainer": freeze_trainer,
        "freeze its host": freeze_host,
        "down and up": down_and_up,
        "full redis": fill_redis,
    }
    if trial.learner != "sprint":  # A build starts from the rows.
        faults["damaged checkpoint"] = damage_checkpoint
    if trial.output != "kafka":
        faults["full output"] = fill_output
    if trial.flow.partitions > 1:
        faults["add a partition"] = add_partition
    if folders.data().is_mount():
        faults["full disk"] = fill_disk
    return faults


def strike(trial, names):
    """Cause each fault in turn, in a rush of rows. Yields its name and seconds to recover."""
    faults = faults_for(trial)
    for done, name in enumerate(names):
        flow = trial.flow
        # What is left must outlast the faults that are left, and the trickle between them.
        flow.allowed = flow.sent + (len(trial.table) - flow.sent) // (len(names) - done + 1)
        moment = trial.rng.uniform(flow.sent, (flow.sent + flow.allowed) / 2)
        wait_until(lambda: flow.sent >= moment, interval=0.01)  # noqa: B023
        with faults[name](trial):
            back = time.monotonic()
            trial.recover()
            seconds = time.monotonic() - back
        yield name, seconds
