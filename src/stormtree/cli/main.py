"""The `stormtree` command."""

import gc
import os
import signal
import sys
from typing import NoReturn

import typer

from stormtree.base.errors import StormtreeError

from . import cluster, models
from .building import build
from .creating import create
from .dashboard import dashboard
from .demo import demo
from .feeding import feed
from .inspecting import predict, show
from .learning import evaluate, generate, train
from .output import named_stdout
from .project import init
from .status import events, status

app = typer.Typer(
    help="Decision trees that keep learning from Kafka, on Apache Storm or in one process.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for local in (train, evaluate, predict, show, events, generate):
    app.command(rich_help_panel="With no server")(local)
for on_cluster in (demo, init, create, feed, build, status, dashboard):
    app.command(rich_help_panel="On a cluster")(on_cluster)
for name, group in (("models", models.app), ("cluster", cluster.app)):
    app.add_typer(group, name=name, rich_help_panel="On a cluster", no_args_is_help=True)


def main() -> None:
    # BLAS's threads and frequent garbage collection would only slow the start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(200_000)
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:  # nohup ignores SIGHUP.
            signal.signal(number, _end)
    try:
        with named_stdout():
            app()
    except BrokenPipeError:  # A reader such as `head` has ended.
        pass
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else error
        sys.exit(f"stormtree: {cause}")
    except StormtreeError as error:
        sys.exit(f"stormtree: {error}")
    finally:
        gc.freeze()  # This skips a last, slow collection of numba's objects.


def _end(number: int, frame: object) -> NoReturn:
    """Unwind as Ctrl-C does, which removes temporary files. A second signal ends at once."""
    signal.signal(number, signal.SIG_DFL)
    sys.exit(128 + number)
