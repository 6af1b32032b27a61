"""`stormtree models`: the models in Redis, and their versions."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from stormtree.base.errors import StormtreeError

from . import options
from .tables import print_table

app = typer.Typer(
    help="List, roll back, move, alter and remove models in Redis.", no_args_is_help=True
)

ModelFile = Annotated[Path, typer.Argument(help="A model file.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]


@app.command("list")
def list_models(
    name: Annotated[str | None, typer.Argument(help="One model.", show_default="all")] = None,
    env: options.Env = None,
    as_json: options.AsJson = False,
) -> None:
    """Show each snapshot that can be served, with its time, rows and recent accuracy."""
    from stormtree.base.environment import load_environment
    from stormtree.redis.models import connect, model_names, open_model
    from stormtree.redis.versions import versions_of

    environment, found = load_environment(env), {}
    for each in [name] if name else model_names(connect(environment)):
        try:
            found[each] = versions_of(open_model(each, environment))
        except StormtreeError as error:
            if name:
                raise
            options.note(f"{each} cannot be read: {error}")  # It must not hide the others.
    if as_json:
        listed = [{"name": name, "snapshots": snapshots} for name, snapshots in found.items()]
        typer.echo(json.dumps(listed[0] if name else {"models": listed}, indent=2))
        return
    if not found:
        typer.echo("Redis has no model; `stormtree create` makes one.")
    for number, (name, snapshots) in enumerate(found.items()):
        typer.echo("\n" * bool(number) + name + ("" if snapshots else ": no rows learned yet"))
        figure = "mae" if any("mae" in snapshot for snapshot in snapshots) else "accuracy"
        fields = ["version", "time", "rows", figure]
        print_table([*fields, ""], [[*map(s.get, fields), _role(s)] for s in snapshots], gap=False)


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
    from stormtree.redis.models import open_model
    from stormtree.redis.versions import roll_back

    version = roll_back(open_model(name, env), version)
    words = f"{name} serves version {version} until `stormtree models resume {name}`."
    _tell({"name": name, "version": version, "pinned": True}, words, as_json)


@app.command()
def resume(name: options.Name, env: options.Env = None, as_json: options.AsJson = False) -> None:
    """End a rollback, and serve the newest version again."""
    from stormtree.redis import versions
    from stormtree.redis.models import open_model

    version = versions.resume(open_model(name, env))
    words = f"{name} serves its newest version, now {version}."
    _tell({"name": name, "version": version, "pinned": False}, words, as_json)


@app.command()
def export(
    name: options.Name, file: ModelFile, env: options.Env = None, as_json: options.AsJson = False
) -> None:
    """Write all that a model has learned to a file, from which it can go on learning."""
    from stormtree.learners import model_file
    from stormtree.redis.lifecycle import export_learner
    from stormtree.redis.models import open_model
    from stormtree.redis.versions import pinned

    options.check_output("export to", file)
    model = open_model(name, env)
    learner = export_learner(model)
    model_file.save(learner, file)
    if pin := pinned(model):
        options.note(f"This is the newest state, not version {pin['version']}, which is served.")
    facts = {"file": str(file), "rows": learner.rows, "fingerprint": learner.fingerprint()}
    options.report(facts, as_json)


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
    from stormtree.base.environment import load_environment
    from stormtree.learners import model_file
    from stormtree.redis import models
    from stormtree.redis.lifecycle import import_learner
    from stormtree.redis.versions import pinned

    from . import creating

    environment = load_environment(env)
    client = models.connect(environment)
    is_new = not models.exists(client, name)
    learner, _ = model_file.read(file)
    if is_new:
        schema, topics = learner.codebook.schema, models.usual_topics(name)
        creating.set_up(
            models.StoredModel(name, schema, learner.settings, topics, "json", environment, client)
        )
    model = models.open_model(name, environment)
    version = import_learner(model, learner, file.name, replace)
    facts = {"version": version, "rows": learner.rows, "fingerprint": learner.fingerprint()}
    options.report({"name": name, "target": model.schema.target} | facts, as_json)
    if pin := pinned(model):
        options.note(f"Version {pin['version']} is served until `stormtree models resume {name}`.")
    if (is_new or learner.settings.family != model.settings.family) and not as_json:
        creating.print_next_steps(models.open_model(name, environment), env)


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
    from stormtree.redis.models import open_model

    model = open_model(name, env)
    if add or ignore:
        model = alter_columns(model, options.pairs("--add", add), ignore or [])
        options.note("The columns have changed. Submit the model's topologies again.")
    if as_json:
        options.report(model.schema.to_json(), as_json)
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
    from stormtree.redis.models import open_model

    model = open_model(name, env)
    _ask(f"Forget all that {name} has learned, and all its versions?", yes)
    lifecycle.reset(model, keep_offsets)
    typer.echo(f"{name} has forgotten what it learned. Its topics are as they were.")


@app.command()
def delete(name: options.Name, yes: Yes = False, env: options.Env = None) -> None:
    """Remove a model from Redis. Its Kafka topics stay."""
    from stormtree.redis import lifecycle
    from stormtree.redis.models import open_model

    model = open_model(name, env)
    _ask(f"Delete {name}, with its versions and the rows that wait for labels?", yes)
    lifecycle.delete(model)
    typer.echo(f"Deleted {name}. Its topics stay: {', '.join(model.topics.values())}.")


def _ask(question: str, yes: bool) -> None:
    try:
        agreed = yes or typer.confirm(question, err=True)
    except typer.Abort:
        agreed = False
    if not agreed:
        raise StormtreeError("nothing was changed; --yes goes ahead without asking")


def _role(snapshot: dict[str, Any]) -> str:
    return "serving (rolled back)" if snapshot["pinned"] else "serving" * snapshot["serving"]


def _tell(facts: dict[str, Any], words: str, as_json: bool) -> None:
    typer.echo(json.dumps(facts, indent=2) if as_json else words)
