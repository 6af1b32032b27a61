"""`stormtree status` and `stormtree events`."""

from typing import Annotated, Any

import typer

from stormtree.base.errors import StormtreeError

from . import options
from .output import print_classes, print_details, print_figures, print_json, print_table


def status(name: options.Name, env: options.Env = None, as_json: options.AsJson = False) -> None:
    """Show what a model has learned and served, its settings, and the state of its tasks."""
    from stormtree.storm.status import status_of

    details = status_of(options.open_model(name, env))
    print_details(details, as_json)
    if as_json:
        return
    print_figures("build", details.get("build", {}))
    print_figures("classify", details["classify"])
    print_classes(details["classify"])
    if any(details["labels"].values()):
        print_figures("late labels", details["labels"])
    rows = [[key, setting["value"], setting["key"]] for key, setting in details["settings"].items()]
    print_table(["setting", "value", "key"], rows)
    fields = ["topology", "component", "task", "state", "host", "port", "busy"]
    print_table(fields, (map(task.get, fields) for task in details["tasks"]))
    if not details["tasks"]:
        typer.echo("\nNo topology is running for this model.")
    for task in details["tasks"]:
        if task["last_error"]:
            place = f"{task['component']} (task {task['task']}, port {task['port']})"
            typer.echo(f"\nLast error of {place}: {task['last_error']}")
            typer.echo(f"Its log is {task['log']} on {task['host']}.")
    if details["pinned"]:
        typer.echo(
            f"\nRolled back: version {details['serving_version']} is served until "
            f"`stormtree models resume {name}`."
        )
    for text in [notice["text"] for notice in details["notices"]] + details["problems"]:
        typer.echo(f"\n{text}")


def events(
    model: options.Model,
    kind: Annotated[
        list[str] | None, typer.Option(help="Only these, such as drift, swap, window or retuning.")
    ] = None,
    env: options.Env = None,
    as_json: options.AsJson = False,
) -> None:
    """List a model's drifts, subtree swaps, window changes, retunings and rollbacks."""
    if options.is_file(model):
        from stormtree.learners import model_file

        learner: Any = model_file.read(model)[0]
        if not hasattr(learner, "events"):
            raise StormtreeError(f"a {learner.settings.family} model's file keeps no events")
        found = learner.events()
    else:
        from stormtree.redis.journal import events_of

        found = events_of(options.open_model(model, env))
    found = [event for event in found if not kind or event["kind"] in kind]
    if as_json:
        print_json({"events": found})
    elif not found:
        typer.echo("No events.")
    else:
        fields = [field for field in ("time", "row", "kind", "text") if field in found[0]]
        print_table(fields, (map(event.get, fields) for event in found), gap=False)
