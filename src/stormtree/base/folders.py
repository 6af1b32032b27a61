"""Where compiled kernels are kept, and the local cluster's programs and data."""

import fcntl
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from .errors import StormtreeError

Progress = Callable[[str], None]


def kernels() -> Path:
    cache = os.path.expanduser(os.environ.get("XDG_CACHE_HOME") or "~/.cache")
    if cache.startswith("~"):
        raise FileNotFoundError("this user has no home folder")
    return Path(cache, "stormtree", "kernels")


@contextmanager
def compiling(name: str) -> Iterator[None]:
    """Let one task on this host compile some kernels, while the others wait to load them."""
    with ExitStack() as stack:
        with suppress(OSError):  # Without a cache, each task must compile for itself.
            kernels().mkdir(parents=True, exist_ok=True)
            fcntl.flock(stack.enter_context((kernels() / f"{name}.lock").open("w")), fcntl.LOCK_EX)
        yield


def home() -> Path:
    """The folder for the programs, which all of a user's clusters share."""
    shared = os.environ.get("XDG_DATA_HOME") or "~/.local/share"
    return Path(os.environ.get("STORMTREE_HOME") or f"{shared}/stormtree").expanduser().resolve()


def data() -> Path:
    """The folder for one cluster's topics, models, topologies and logs."""
    return Path(os.environ.get("STORMTREE_DATA") or home() / "data").expanduser().resolve()


def logs() -> Path:
    return data() / "logs"


def tools() -> Path:
    return home() / "tools"


def java_home() -> Path:
    return tools() / "lib" / "jvm"


def storm() -> Path:
    return home() / "storm"


def kafka() -> Path:
    return home() / "kafka"


def agent() -> Path:
    return home() / "agent"


def cache() -> Path:
    return home() / "cache"


@contextmanager
def locked(folder: Path, progress: Progress) -> Iterator[None]:
    """Create `folder`, and keep other stormtree commands from changing it meanwhile."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = (folder / ".lock").open("w")
    except OSError as error:
        raise StormtreeError(
            f"Cannot write to {folder}: {error.strerror}. "
            "STORMTREE_HOME and STORMTREE_DATA choose other folders."
        ) from error
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            progress(f"Waiting for another command that is using {folder}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield
