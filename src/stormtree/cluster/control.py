"""Starts, inspects and stops the local cluster."""

import ipaddress
import shutil
import time
from collections.abc import Callable
from typing import Any

from stormtree.base import folders
from stormtree.base.environment import load_environment, port_offset
from stormtree.base.errors import StormtreeError
from stormtree.base.folders import Progress

from . import install, processes
from .daemons import Daemon, Supervisor, ZooKeeper, all_daemons, cluster_summary
from .ports import SUPERVISORS, is_listening

START_SECONDS = 180
POLL_SECONDS = 0.2
LEAST_FREE_MB = 100


def _quiet(message: str) -> None:
    """Report no progress."""


def up(progress: Progress = _quiet) -> dict[str, Any]:
    """Install what is missing, start the daemons that are not running, and return `status()`."""
    with folders.locked(folders.data(), progress):
        daemons = all_daemons()
        _check_disk_space()
        _check_same_ports(daemons)
        stopped = [daemon for daemon in daemons if daemon.process() is None]
        _check_ports_are_free(stopped)
        install.install([install.TOOLS, install.AGENT, install.STORM, install.KAFKA], progress)
        (folders.data() / "port-offset").write_text(str(port_offset()))
        _start(daemons, stopped, progress)
        _check_loopback_only(daemons)
    return status()


def down(progress: Progress = _quiet) -> None:
    """Stop every process of the cluster. Topics, models and topologies are kept."""
    if folders.data().exists():
        with folders.locked(folders.data(), progress):
            _stop(all_daemons(), progress)


def status() -> dict[str, Any]:
    """The cluster's addresses, and what is running."""
    environment = load_environment()
    daemons = all_daemons()
    _check_same_ports(daemons)
    states = {daemon.name: _describe(daemon) for daemon in daemons}
    summary = cluster_summary() if states["nimbus"]["running"] else None
    # Nimbus goes on listing a dead supervisor until its ZooKeeper session expires.
    alive = sum(states[d.name]["running"] for d in daemons if isinstance(d, Supervisor))
    return {
        "running": all(state["running"] for state in states.values()),
        "kafka": environment.kafka,
        "redis": environment.redis,
        "nimbus": environment.nimbus,
        "supervisors": min(alive, len(summary.supervisors)) if summary else 0,
        "topologies": sorted(topology.name for topology in summary.topologies) if summary else [],
        "daemons": states,
        "data": str(folders.data()),
        "logs": str(folders.logs()),
    }


def _describe(daemon: Daemon) -> dict[str, Any]:
    pid = process.pid if (process := daemon.process()) else None
    return {"running": pid is not None, "pid": pid, "port": daemon.port, "log": str(daemon.log)}


def _start(daemons: list[Daemon], stopped: list[Daemon], progress: Progress) -> None:
    by_name = {daemon.name: daemon for daemon in daemons}
    for daemon in stopped:
        if daemon.needs:
            _wait_for(by_name[daemon.needs])
        progress(f"Starting {daemon.name} on port {daemon.port}")
        daemon.start()
    for daemon in daemons:
        _wait_for(daemon)
    _wait_for(by_name["nimbus"], lambda: status()["supervisors"] == SUPERVISORS)


def _wait_for(daemon: Daemon, is_ready: Callable[[], bool] | None = None) -> None:
    deadline = time.monotonic() + START_SECONDS
    while not (is_ready or daemon.is_ready)():
        if daemon.process() is None:
            raise StormtreeError(f"{daemon.name} stopped while starting. See {daemon.log}")
        if time.monotonic() > deadline:
            raise StormtreeError(
                f"{daemon.name} is not ready after {START_SECONDS} seconds. See {daemon.log}"
            )
        time.sleep(POLL_SECONDS)


def _stop(daemons: list[Daemon], progress: Progress) -> None:
    # Supervisors go first, or they would restart their workers. ZooKeeper goes last, so that
    # the others can close their sessions; open ones would hold up the next start.
    supervisors = [daemon for daemon in daemons if isinstance(daemon, Supervisor)]
    zookeeper = [daemon for daemon in daemons if isinstance(daemon, ZooKeeper)]
    others = [daemon for daemon in daemons if daemon not in supervisors + zookeeper]
    for group in (supervisors, others, zookeeper):
        running = {daemon.name: process for daemon in group if (process := daemon.process())}
        if running:
            progress(f"Stopping {', '.join(running)}")
        processes.stop(running.values(), timeout=30)
        processes.stop([worker for daemon in group for worker in daemon.workers()], timeout=3)
        for daemon in group:
            daemon.pid_file.unlink(missing_ok=True)


def _check_disk_space() -> None:
    if (free := shutil.disk_usage(folders.data()).free >> 20) < LEAST_FREE_MB:
        raise StormtreeError(
            f"The disk that holds {folders.data()} is full: {free} MB are left. "
            "Make room, and run `stormtree cluster up` to go on from the last commit."
        )


def _check_same_ports(daemons: list[Daemon]) -> None:
    record = folders.data() / "port-offset"
    if not record.exists() or record.read_text() == str(port_offset()):
        return
    if any(daemon.process() for daemon in daemons):
        raise StormtreeError(
            f"The cluster in {folders.data()} runs with STORMTREE_PORT_OFFSET="
            f"{record.read_text()}. Set that, or run `stormtree cluster down` first."
        )


def _check_ports_are_free(daemons: list[Daemon]) -> None:
    for daemon in daemons:
        for port in filter(is_listening, daemon.needed_ports()):
            raise StormtreeError(
                f"Port {port}, which {daemon.name} needs, is taken. Stop the program that uses "
                "it, or move the whole cluster with, say, STORMTREE_PORT_OFFSET=10000."
            )


def _check_loopback_only(daemons: list[Daemon]) -> None:
    """The loopback agent depends on the JDK's internals, so check that it worked."""
    for daemon in daemons:
        family = processes.with_descendants(filter(None, [daemon.process(), *daemon.workers()]))
        for host, port in processes.listening_addresses(family):
            if not ipaddress.ip_address(host).is_loopback:
                _stop(daemons, _quiet)
                raise StormtreeError(
                    f"{daemon.name} listened on {host}:{port}, where other hosts could reach it, "
                    f"so the cluster was stopped. See {daemon.log}"
                )
