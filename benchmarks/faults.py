"""Breaks a five-node cluster in every way while rows flow, and times its recovery."""

import argparse
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import pytest

from benchmarks import report
from benchmarks.cache import CACHE
from benchmarks.local_cluster import IsolatedCluster, isolate
from benchmarks.report import COUNT, Table
from stormtree import cluster

# isort: split
# `local_cluster` has put the tests on the path.
from fault_suite.answers import OUTPUTS
from fault_suite.faults import faults_for, strike
from fault_suite.trial import TRIALS

_IN_NAMESPACE = "STORMTREE_OWN_MOUNTS"


@contextmanager
def own_cluster(small_disk: bool) -> Iterator[tuple[IsolatedCluster, Path]]:
    """Start a cluster, on a small disk if asked. A run that fails leaves its logs behind."""
    CACHE.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(dir=CACHE, prefix="faults-"))
    data, project = folder / "data", folder / "project"
    data.mkdir()
    project.mkdir()
    if small_disk:
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1500m", "tmpfs", data], check=True)
    with pytest.MonkeyPatch.context() as patch:
        isolate(patch, data)
        try:
            cluster.up()
            yield IsolatedCluster(project), folder
        except BaseException:
            logs = shutil.copytree(data / "logs", f"{folder}-logs")
            print(f"The logs are in {logs}", file=sys.stderr)
            raise
        finally:
            cluster.down()
            if small_disk:
                subprocess.run(["umount", data], check=True)
            shutil.rmtree(folder)


def run(arguments: argparse.Namespace) -> dict:
    parameters = {
        name: getattr(arguments, name)
        for name in ("seed", "rows", "learner", "output", "partitions")
    }
    outcome = {**parameters, "faults": [], "passed": False}
    try:
        with (
            own_cluster(arguments.small_disk) as (servers, folder),
            TRIALS[arguments.learner](servers, folder, **parameters).running() as trial,
        ):
            names = list(faults_for(trial))
            if unknown := set(arguments.only or ()) - set(names):
                sys.exit(f"{min(unknown)!r} is none of this run's faults: {', '.join(names)}")
            names = arguments.only or names
            random.Random(arguments.seed).shuffle(names)
            for name, seconds in strike(trial, names):
                print(f"{name}: {seconds:.0f} s", flush=True)
                outcome["faults"].append([name, round(seconds, 1)])
            outcome |= {"repeated answers": trial.finish(), "passed": True}
            print("Nothing was lost or learned twice.", flush=True)
    finally:
        if arguments.results:
            with arguments.results.open("a") as results:
                print(json.dumps(outcome), file=results)
    return outcome


def tables(outcomes: list[dict]) -> Iterator[Table]:
    times = defaultdict(list)
    for outcome in outcomes:
        for name, seconds in outcome["faults"]:
            kind = "kill a task" if "/" in name else "resubmit" if "resubmit" in name else name
            times[kind].append(seconds)
    table = Table(
        "Seconds to recover", {"fault": "", "times": COUNT, "median": COUNT, "longest": COUNT}
    )
    for name, seconds in [*sorted(times.items()), ("all", list(chain(*times.values())))]:
        table.add(name, len(seconds), statistics.median(seconds), max(seconds))
    yield table
    parameters = {"seed": "d", "learner": "", "output": "", "partitions": "d", "rows": COUNT}
    table = Table("Runs", {**parameters, "faults": COUNT, "passed": ""})
    for outcome in outcomes:
        table.add(
            *map(outcome.get, parameters),
            len(outcome["faults"]),
            "yes" if outcome["passed"] else "no",
        )
    yield table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--learner", choices=TRIALS, default="pht")
    parser.add_argument("--output", choices=OUTPUTS, default="kafka")
    parser.add_argument("--partitions", type=int, default=1)
    parser.add_argument("--only", nargs="+", metavar="FAULT", help="default: each fault once")
    parser.add_argument("--small-disk", action="store_true", help="run on a tmpfs, and fill it too")
    parser.add_argument("--results", type=Path, help="a file of runs to add to, and to report on")
    parser.add_argument("--report", action="store_true", help="only report on --results")
    parser.add_argument("--page", type=Path, help="a docs page whose tables to renew")
    arguments = parser.parse_args()
    if arguments.small_disk and _IN_NAMESPACE not in os.environ:
        command = ["unshare", "--map-root-user", "--mount", sys.executable, *sys.orig_argv[1:]]
        os.execvpe(command[0], command, os.environ | {_IN_NAMESPACE: "1"})
    outcomes = [] if arguments.report else [run(arguments)]
    if arguments.results:
        outcomes = list(map(json.loads, arguments.results.read_text().splitlines()))
    report.publish(tables(outcomes), report.environment(["stormtree"]), arguments.page)


if __name__ == "__main__":
    main()
