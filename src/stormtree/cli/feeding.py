"""`stormtree feed`."""

from dataclasses import replace
from typing import Annotated, Literal

import typer

from stormtree.base.errors import StormtreeError

from . import options
from .output import print_details


def feed(
    name: options.Name,
    file: options.File,
    to: Annotated[
        Literal["train", "classify", "labels"], typer.Option(help="Which of the model's topics.")
    ] = "train",
    rate: Annotated[float | None, typer.Option(min=0.001, help="Most rows a second.")] = None,
    read: options.Read = None,
    env: options.Env = None,
    as_json: options.AsJson = False,
) -> None:
    """Send a file's rows to Kafka."""
    from stormtree.data.schema import CATEGORICAL
    from stormtree.jobs import feeding
    from stormtree.jobs.serving.labels import label_schema

    data, model = options.open_file(file, read), options.open_model(name, env)
    checked = schema = model.schema
    needed = {} if to == "classify" else {"target": schema.target}
    if to == "labels":
        needed["id"] = schema.id
        model = replace(model, schema=label_schema(schema), form="json")
        checked = model.schema.with_columns({schema.id: CATEGORICAL})
    for role, column in needed.items():
        if not data.is_json and column not in data.names_for(checked):
            raise StormtreeError(f"{file} lacks the {role} column {column!r}")
    for _ in data.rows(checked):  # A bad file must not be sent in part.
        pass
    rows = feeding.feed(model, data, model.topics[to], rate)
    print_details({"rows": rows, "topic": model.topics[to]}, as_json)
