"""`stormtree demo`: from nothing to a model that learns and serves on the local cluster."""

import io
import os
import subprocess
import sysconfig
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from stormtree.base.environment import load_environment
from stormtree.base.errors import StormtreeError

from . import creating, options
from .output import note
from .project import IN_CHECKOUT, write_project

if TYPE_CHECKING:
    from stormtree.redis.models import StoredModel

_SECONDS_OF_STREAM = 15
_FRESH_ROWS = 5_000
_STALL_SECONDS = 180
_STARTED_KEY = "stormtree:demo-topologies"


def demo(
    rows: Annotated[int, typer.Option(min=30_000, help="How many rows to learn.")] = 300_000,
) -> None:
    """Start the local cluster, then train and classify a drifting stream on it, live."""
    from stormtree import cluster
    from stormtree.jobs.feeding import feed
    from stormtree.redis import models

    running = cluster.up(note)["topologies"]
    client = models.connect(load_environment())
    names = (f"demo{number}" if number > 1 else "demo" for number in count(1))
    name = next(name for name in names if not models.exists(client, name))
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder, "project")
        write_project(project)
        # The topologies of an earlier demo would take the slots that this one needs.
        started = {topology.decode() for topology in client.smembers(_STARTED_KEY)}
        for earlier in started & set(running):
            note(f"Ending {earlier}, from an earlier demo")
            _sparse(project, ["sparse", "kill", "-n", earlier, "--wait", "0"])
        client.delete(_STARTED_KEY)

        stream, fresh = Path(folder, "stream.csv"), Path(folder, "fresh.csv")
        _write_samples(stream, fresh, rows)
        note(f"\nCreating the model {name}. The first time, its kernels are compiled.")
        creating.create(name, str(stream))
        for topology in ("pht", "classify"):
            note(f"Submitting {topology}")
            _sparse(project, [*creating.submit_command(topology, name), "-o", "stormtree.wait=0"])
            client.sadd(_STARTED_KEY, f"{topology}-{name}")
        model = options.open_model(name, None)
        note("Waiting for the tasks to start")
        _poll(model, lambda details: {task["state"] for task in details["tasks"]} == {"running"})
        _train(model, stream, rows)
        note(f"\nClassifying {_FRESH_ROWS:,} further rows")
        feed(model, options.open_file(str(fresh)), model.topics["classify"])
        details = _poll(
            model, lambda details: details["classify"]["rows_classified"] == _FRESH_ROWS
        )
    _print_summary(model, details)


def _write_samples(stream: Path, fresh: Path, rows: int) -> None:
    """Write a stream with three concepts, and the rows that follow it."""
    from stormtree.data.generators import generate, write_csv

    text = io.BytesIO()
    write_csv(generate("agrawal", rows + _FRESH_ROWS), text)
    header, *lines = text.getvalue().splitlines(keepends=True)
    stream.write_bytes(b"".join([header, *lines[:rows]]))
    fresh.write_bytes(b"".join([header, *lines[rows:]]))


def _sparse(project: Path, command: list[str]) -> None:
    env = os.environ | {
        "PATH": os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()]),
        "STREAMPARSE_NIMBUS": load_environment().nimbus,
        "LEIN_ROOT": "1",
    }
    result = subprocess.run(command, cwd=project, env=env, capture_output=True, text=True)
    if result.returncode:
        raise StormtreeError(f"`{' '.join(command)}` failed:\n{result.stdout}{result.stderr}")


def _train(model: StoredModel, stream: Path, rows: int) -> None:
    from stormtree.jobs.feeding import feed

    note("\nLearning loan applications. The rule for approving them changes twice.")
    note(f"{'rows':>10} {'recent accuracy':>16} {'leaves':>7} {'drifts':>7}")
    line, shown = "{rows_learned:>10,} {recent_accuracy:>16.1%} {leaves:>7} {drifts:>7}", {0}

    def show(details: dict[str, Any]) -> bool:
        if feeding.done():
            feeding.result()  # This raises the feeder's error, if it had one.
        if (learned := details["rows_learned"]) not in shown:
            shown.add(learned)
            note(line.format_map(details))
        return learned == rows

    with ThreadPoolExecutor() as pool:
        data, rate = options.open_file(str(stream)), rows / _SECONDS_OF_STREAM
        feeding = pool.submit(feed, model, data, model.topics["train"], rate)
        _poll(model, show)


def _poll(model: StoredModel, done: Callable[[dict[str, Any]], bool]) -> dict[str, Any]:
    from stormtree.storm.status import status_of

    progress, deadline = None, 0.0
    while not done(details := status_of(model)):
        if progress != (
            progress := (details["rows_learned"], details["classify"]["rows_classified"])
        ):
            deadline = time.monotonic() + _STALL_SECONDS
        if time.monotonic() > deadline:
            raise StormtreeError(f"the demo has stalled; `stormtree status {model.name}` says why")
        time.sleep(1)
    return details


def _print_summary(model: StoredModel, details: dict[str, Any]) -> None:
    from stormtree.redis.snapshots import newest_snapshot
    from stormtree.trees.explain import rules

    name, served = model.name, details["classify"]
    run = "uv run " * IN_CHECKOUT
    top = "\n".join(f"  {rule}" for rule in islice(rules(newest_snapshot(model)[1]).values(), 5))
    typer.echo(
        f"""
Accuracy on the cluster: {details["accuracy"]:.1%} over {details["rows_learned"]:,} rows, each predicted before it was learned.
The classify topology answered {served["rows_classified"]:,} further rows, {served["accuracy"]:.1%} of them right.
3% of the labels are noise.

The tree's top rules:
{top}

Still running: the topologies pht-{name} and classify-{name}, on Nimbus and four supervisors,
with ZooKeeper, Kafka and Redis.
  {run}stormtree status {name}
  {run}redis-cli set stormtree:{name}:windowsize 50000
To stop it all:
  {run}stormtree cluster down"""  # noqa: E501
    )
