"""`stormtree models`: the models in Redis, and their versions."""

from pathlib import Path
from typing import Annotated, Any

import typer

from stormtree.base.environment import load_environment
from stormtree.base.errors import StormtreeError

from . import creating, options
from .options import open_model
from .output import note, print_details, print_json, print_table

app = typer.Typer(help="List, roll back, move, alter and remove models in Redis.")

ModelFile = Annotated[Path, typer.Argument(help="A model file.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]


@app.command("list")
def list_models(
    name: options.OptionalName = None, env: options.Env = None, as_json: options.AsJson = False
) -> None:
    """Show each snapshot that can be served, with its time, rows and recent accuracy."""
    from stormtree.redis import models, versions

    environment, found = load_environment(env), {}
    for each in [name] if name else models.model_names(models.connect(environment)):
        try:
            found[each] = versions.versions_of(open_model(each, environment))
        except StormtreeError as error:
            if name:
                raise
            note(f"{each} cannot be read: {error}")  # It must not hide the others.
    if as_json:
        listed = [{"name": name, "snapshots": snapshots} for name, snapshots in found.items()]
        return print_json(listed[0] if name else {"models": listed})
    if not found:
        typer.echo("Redis has no model; `stormtree create` makes one.")
    for number, (name, snapshots) in enumerate(found.items()):
        typer.echo("\n" * bool(number) + name + ("" if snapshots else ": no rows learned yet"))
        figure = "mae" if any("mae" in snapshot for snapshot in snapshots) else "accuracy"
        fields = ["version", "time", "rows", figure]
        rows = ([*map(snapshot.get, fields), _serving_mark(snapshot)] for snapshot in snapshots)
        print_table([*fields, ""], rows, gap=False)


@app.command()
def rollback(
    name: options.Name,
    version: Annotated[
        int | None, typer.Argument(min=1, show_default="the one before that which is served")
    ] = None,
    env: options.Env = None,
    as_json: options.AsJson = False,
) -> None:
    """Serve an earlier version, until `resume`. Training goes on."""
    from stormtree.redis.versions import roll_back

    version = roll_back(open_model(name, env), version)
    text = f"{name} serves version {version} until `stormtree models resume {name}`."
    _print_result({"name": name, "version": version, "pinned": True}, text, as_json)


@app.command()
def resume(name: options.Name, env: options.Env = None, as_json: options.AsJson = False) -> None:
    """End a rollback, and serve the newest version again."""
    from stormtree.redis import versions

    version = versions.resume(open_model(name, env))
    text = f"{name} serves its newest version, now {version}."
    _print_result({"name": name, "version": version, "pinned": False}, text, as_json)


@app.command()
def export(
    name: options.Name, file: ModelFile, env: options.Env = None, as_json: options.AsJson = False
) -> None:
    """Write all that a model has learned to a file, from which it can go on learning."""
    from stormtree.learners import model_file
    from stormtree.redis import lifecycle, versions

    options.check_output("export to", file)
    model = open_model(name, env)
    learner = lifecycle.export_learner(model)
    model_file.save(learner, file)
    if pin := versions.pinned(model):
        note(f"This is the newest state, not version {pin['version']}, which is served.")
    details = {"file": str(file), "rows": learner.rows, "fingerprint": learner.fingerprint()}
    print_details(details, as_json)


@app.command("import")
def import_model(
    name: options.Name,
    file: ModelFile,
    replace: Annotated[
        bool, typer.Option("--replace", help="Give up what the model has learned so far.")
    ] = False,
    env: options.Env = None,
    as_json: options.AsJson = False,
) -> None:
    """Put a model file into Redis, to be served and to go on learning. NAME may be new."""
    from stormtree.learners import model_file
    from stormtree.redis import lifecycle, models, versions

    environment = load_environment(env)
    client = models.connect(environment)
    is_new = not models.exists(client, name)
    learner, _ = model_file.read(file)
    if is_new:
        schema, topics = learner.codebook.schema, models.usual_topics(name)
        creating.set_up(
            models.StoredModel(name, schema, learner.settings, topics, "json", environment, client)
        )
    model = open_model(name, environment)
    version = lifecycle.import_learner(model, learner, file.name, replace)
    details = {"version": version, "rows": learner.rows, "fingerprint": learner.fingerprint()}
    print_details({"name": name, "target": model.schema.target} | details, as_json)
    if pin := versions.pinned(model):
        note(f"Version {pin['version']} is served until `stormtree models resume {name}`.")
    if (is_new or learner.settings.family != model.settings.family) and not as_json:
        creating.print_next_steps(open_model(name, environment), env)


@app.command()
def columns(
    name: options.Name,
    add: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN=TYPE", help="Learn from a numeric, categorical or date one."),
    ] = None,
    ignore: options.Ignore = None,
    env: options.Env = None,
    as_json: options.AsJson = False,
) -> None:
    """List a model's columns, or add and ignore some. What it has learned is kept."""
    from stormtree.redis.lifecycle import alter_columns

    model = open_model(name, env)
    if add or ignore:
        model = alter_columns(model, options.pairs("--add", add), ignore or [])
        note("The columns have changed. Submit the model's topologies again.")
    if as_json:
        print_json(model.schema.to_json())
    else:
        print(*options.schema_lines(model.schema), sep="\n")


@app.command()
def reset(
    name: options.Name,
    keep_offsets: Annotated[
        bool, typer.Option("--keep-offsets", help="Learn only the rows that come from now on.")
    ] = False,
    yes: Yes = False,
    env: options.Env = None,
) -> None:
    """Forget all that a model has learned. Training starts again at its topic's first row."""
    from stormtree.redis import lifecycle

    model = open_model(name, env)
    _confirm(f"Forget all that {name} has learned, and all its versions?", yes)
    lifecycle.reset(model, keep_offsets)
    typer.echo(f"{name} has forgotten what it learned. Its topics are as they were.")


@app.command()
def delete(name: options.Name, yes: Yes = False, env: options.Env = None) -> None:
    """Remove a model from Redis. Its Kafka topics stay."""
    from stormtree.redis import lifecycle

    model = open_model(name, env)
    _confirm(f"Delete {name}, with its versions and the rows that wait for labels?", yes)
    lifecycle.delete(model)
    typer.echo(f"Deleted {name}. Its topics stay: {', '.join(model.topics.values())}.")


def _confirm(question: str, yes: bool) -> None:
    try:
        agreed = yes or typer.confirm(question, err=True)
    except typer.Abort:
        agreed = False
    if not agreed:
        raise StormtreeError("nothing was changed; --yes goes ahead without asking")


def _serving_mark(snapshot: dict[str, Any]) -> str:
    return "serving (rolled back)" if snapshot["pinned"] else "serving" * snapshot["serving"]


def _print_result(details: dict[str, Any], text: str, as_json: bool) -> None:
    print_json(details) if as_json else typer.echo(text)
