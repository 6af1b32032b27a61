"""The `stormtree` command. Each command imports what it needs when it runs, to start quickly."""

import gc
import os
import sys
from typing import Any

import typer

from stormtree.base.errors import StormtreeError

from . import (
    building,
    cluster,
    creating,
    dashboard,
    demo,
    feeding,
    inspecting,
    learning,
    models,
    project,
    status,
)

app = typer.Typer(
    help="Decision trees that keep learning from Kafka, on Apache Storm or in one process.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
_PANELS: dict[str, list[Any]] = {
    "With no server": [
        learning.train,
        learning.evaluate,
        inspecting.predict,
        inspecting.show,
        status.events,
        learning.generate,
    ],
    "On a cluster": [
        demo.demo,
        project.init,
        creating.create,
        feeding.feed,
        building.build,
        status.status,
        dashboard.dashboard,
    ],
}
for panel, commands in _PANELS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)
app.add_typer(models.app, name="models", rich_help_panel="On a cluster")
app.add_typer(cluster.app, name="cluster", rich_help_panel="On a cluster")


def main() -> None:
    # Both slow the start, and neither BLAS nor collecting cycles early is of any use here.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(200_000)
    try:
        app()
    except BrokenPipeError:  # such as `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (StormtreeError, OSError) as error:
        sys.exit(f"stormtree: {error}")
    finally:
        gc.freeze()  # spares the interpreter a last walk over numba's objects
