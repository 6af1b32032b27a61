"""`stormtree demo`: from nothing to a model that learns and serves on the local cluster."""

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

from stormtree.cli import options, serving
from stormtree.errors import StormtreeError

if TYPE_CHECKING:
    from stormtree.store.models import StoredModel

_SECONDS_OF_STREAM = 15
_PATIENCE_SECONDS = 180


def demo(
    rows: Annotated[int, typer.Option(min=3_000, help="How many rows to learn.")] = 300_000,
) -> None:
    """Start the local cluster, then train and classify a drifting stream on it, live."""
    from stormtree import cluster
    from stormtree.data.generators import generate, write_csv
    from stormtree.environment import load_environment
    from stormtree.store import models

    project = Path(__file__).resolve().parents[3]
    if not (project / "topologies").is_dir():
        raise StormtreeError(
            "the demo needs a checkout of stormtree: `uv run stormtree demo` there"
        )
    running = cluster.up(options.note)["topologies"]
    client = models.connect(load_environment())
    names = (f"demo{number}" if number > 1 else "demo" for number in count(1))
    # The topologies of an earlier demo would take the room of this one's.
    while models.exists(client, name := next(names)):
        for earlier in {f"pht-{name}", f"classify-{name}"} & set(running):
            options.note(f"Ending {earlier}, from an earlier demo")
            _sparse(project, ["sparse", "kill", "-n", earlier, "--wait", "0"])

    with tempfile.TemporaryDirectory() as folder:
        stream, fresh = Path(folder, "stream.csv"), Path(folder, "fresh.csv")
        with stream.open("wb") as output:
            write_csv(generate("agrawal", rows), output)
        with fresh.open("wb") as output:  # the same drift, in other rows
            write_csv(generate("agrawal", rows // 10, seed=1), output)
        options.note(f"\nCreating the model {name}. The first time, its kernels are compiled.")
        serving.create(name, str(stream))
        for topology in ("pht", "classify"):
            options.note(f"Submitting {topology}")
            _sparse(project, serving.submit_command(topology, name))
        model = models.open_model(name, None)
        facts = _stream(model, stream, fresh, rows)
    _conclude(model, facts)


def _sparse(project: Path, command: list[str]) -> None:
    from stormtree.environment import load_environment

    scripts = sysconfig.get_path("scripts")
    variables = {
        "PATH": os.pathsep.join([scripts, os.environ.get("PATH", os.defpath)]),
        "STREAMPARSE_NIMBUS": load_environment().nimbus,
        "LEIN_ROOT": "1",
    }
    result = subprocess.run(
        command, cwd=project, env=os.environ | variables, capture_output=True, text=True
    )
    if result.returncode:
        raise StormtreeError(f"`{' '.join(command)}` failed:\n{result.stdout}{result.stderr}")


def _stream(model: "StoredModel", stream: Path, fresh: Path, rows: int) -> dict[str, Any]:
    from stormtree.data.files import DataFile
    from stormtree.transport.feeding import feed

    options.note("Waiting for the tasks to start")
    _watch(model, lambda facts: {task["state"] for task in facts["tasks"]} == {"running"})
    options.note("\nLoan applications; the rule for approving them changes twice.")
    options.note(
        f"{'learned':>10} {'recent accuracy':>16} {'leaves':>7} {'drifts':>7} {'classified':>11}"
    )

    def show(facts: dict[str, Any]) -> bool:
        for job in feeding:
            if job.done():
                job.result()  # raises what went wrong
        learned, classified = facts["rows_learned"], facts["classify"]["rows_classified"]
        if learned:
            options.note(
                f"{learned:>10,} {facts['recent_accuracy']:>16.1%} {facts['leaves']:>7} "
                f"{facts['drifts']:>7} {classified:>11,}"
            )
        return (learned, classified) == (rows, rows // 10)

    with ThreadPoolExecutor() as pool:
        feeding = [
            pool.submit(
                feed, model, DataFile(file), model.topics[topic], length / _SECONDS_OF_STREAM
            )
            for file, topic, length in ((stream, "train", rows), (fresh, "classify", rows // 10))
        ]
        return _watch(model, show)


def _watch(model: "StoredModel", done: Callable[[dict[str, Any]], bool]) -> dict[str, Any]:
    from stormtree.store.status import status_of

    progress, deadline = None, 0.0
    while not done(facts := status_of(model)):
        if progress != (progress := (facts["rows_learned"], facts["classify"]["rows_classified"])):
            deadline = time.monotonic() + _PATIENCE_SECONDS
        if time.monotonic() > deadline:
            raise StormtreeError(f"the demo has stalled; `stormtree status {model.name}` says why")
        time.sleep(1)
    return facts


def _conclude(model: "StoredModel", facts: dict[str, Any]) -> None:
    from stormtree.model.explain import rules
    from stormtree.store.snapshots import newest_snapshot

    name, served = model.name, facts["classify"]
    top = "\n".join(f"  {rule}" for rule in islice(rules(newest_snapshot(model)[1]).values(), 5))
    typer.echo(
        f"""
Accuracy on the cluster: {facts["accuracy"]:.1%} over {facts["rows_learned"]:,} rows, each predicted before it was learned.
The classify topology answered {served["rows_classified"]:,} other rows meanwhile, {served["accuracy"]:.1%} of them right.
3% of the labels are noise.

The tree's top rules:
{top}

Still running: the topologies pht-{name} and classify-{name}, on Nimbus and four supervisors,
with ZooKeeper, Kafka and Redis.
  uv run stormtree status {name}
  uv run redis-cli set stormtree:{name}:windowsize 50000
To stop it all:
  uv run stormtree cluster down"""  # noqa: E501
    )
