"""`stormtree cluster`: the local Storm, Kafka and Redis."""

from typing import Any

import typer

from stormtree.base.environment import port_offset

from .options import AsJson
from .output import note, print_json

app = typer.Typer(help="Run Storm, Kafka and Redis on this machine.")


@app.command()
def up(as_json: AsJson = False) -> None:
    """Install what is missing, and start whatever is not running."""
    from stormtree import cluster

    _print_status(cluster.up(note), as_json)


@app.command()
def status(as_json: AsJson = False) -> None:
    """Show the cluster's addresses and what is running."""
    from stormtree import cluster

    _print_status(cluster.status(), as_json)


@app.command()
def down() -> None:
    """Stop the cluster. Topics, models and topologies are kept for the next `up`."""
    from stormtree import cluster

    cluster.down(note)
    typer.echo("The cluster is down. Its data is kept.")


def _print_status(state: dict[str, Any], as_json: bool) -> None:
    if as_json:
        return print_json(state)
    stopped = [name for name, daemon in state["daemons"].items() if not daemon["running"]]
    if len(stopped) == len(state["daemons"]):
        typer.echo("The cluster is down. `stormtree cluster up` starts it.")
        return
    lines = {
        "Kafka": state["kafka"],
        "Redis": state["redis"],
        "Nimbus": state["nimbus"],
        "Supervisors": state["supervisors"],
        "Topologies": ", ".join(state["topologies"]) or "none",
        "Logs": state["logs"],
    }
    if stopped:
        lines["Stopped"] = f"{', '.join(stopped)} (`stormtree cluster up` restarts them)"
    if port_offset():
        lines["For sparse"] = f"export STREAMPARSE_NIMBUS={state['nimbus']}"
    for label, value in lines.items():
        typer.echo(f"{label:<12} {value}")
