"""Finds and stops processes by their recorded ids."""

import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import psutil

POLL_SECONDS = 0.05


def find(pid: str, folder: Path) -> psutil.Process | None:
    """The process with a recorded id, if it still runs.

    Ids are reused, so it must also be working in its own `folder`. A start time would not do:
    on Linux it shifts whenever the clock is set.
    """
    with suppress(psutil.Error, OSError, ValueError):
        process = psutil.Process(int(pid))
        if Path(process.cwd()).is_relative_to(folder):
            return process
    return None


def with_descendants(processes: Iterable[psutil.Process]) -> set[psutil.Process]:
    family = set()
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            family |= {process, *process.children(recursive=True)}
    return family


def is_alive(process: psutil.Process) -> bool:
    try:
        # A JVM shows as a zombie while its last threads still hold its ports.
        exited = process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1
        return process.is_running() and not exited
    except psutil.NoSuchProcess:
        return False


def stop(processes: Iterable[psutil.Process], timeout: float) -> None:
    """Ask the processes to end, and kill what is left of them and their descendants."""
    processes = list(processes)
    family = with_descendants(processes)
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.terminate()
    _wait(processes, timeout)
    for process in family:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    _wait(family, timeout)


def listening_addresses(processes: Iterable[psutil.Process]) -> set[tuple[str, int]]:
    addresses = set()
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            sockets = process.net_connections("tcp")
            addresses |= {(s.laddr.ip, s.laddr.port) for s in sockets if s.status == "LISTEN"}
    return addresses


def _wait(processes: Iterable[psutil.Process], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while any(map(is_alive, processes)) and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
