"""The `stormtree` command."""

import gc
import os
import sys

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
    try:
        app()
    except BrokenPipeError:  # A reader such as `head` has ended.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (StormtreeError, OSError) as error:
        sys.exit(f"stormtree: {error}")
    finally:
        gc.freeze()  # This skips a last, slow collection of numba's objects.
