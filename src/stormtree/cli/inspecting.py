"""The commands that use a finished model, from a file or from Redis."""

import json
import sys
from functools import cache
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from stormtree.base.errors import StormtreeError

from . import options
from .output import note

if TYPE_CHECKING:
    from stormtree.redis.serving_settings import ServingSettings
    from stormtree.trees.predictor import Predictor


def predict(
    model: options.Model,
    file: options.File,
    explain: Annotated[bool, typer.Option("--explain", help="Add each row's rule.")] = False,
    threshold: Annotated[
        float | None, typer.Option(help="Predict the positive class from this probability on.")
    ] = None,
    positive: Annotated[
        str | None, typer.Option(help="The class that the threshold is about.")
    ] = None,
    read: options.Read = None,
    env: options.Env = None,
) -> None:
    """Print a CSV of each row's predicted class and the classes' probabilities."""
    import numpy as np

    from stormtree.data.columns import cells
    from stormtree.jobs.serving.thresholds import choose, positive_class
    from stormtree.trees.explain import rules

    from .csv_output import number_cells, text_cells, write_lines

    data, (predictor, serving, classweights) = options.open_file(file, read), _open(model, env)
    schema, classes = predictor.codebook.schema, predictor.codebook.classes
    given = {"threshold": threshold, "positive": positive}
    serving = serving.changed({name: value for name, value in given.items() if value is not None})
    if schema.regression and threshold is not None:
        raise StormtreeError(f"{model} predicts a number, so it takes no --threshold")
    code = None
    if serving.threshold is not None and not schema.regression:
        code = positive_class(predictor, serving.positive, classweights)
        note(f"{classes[code]} is predicted from a probability of {serving.threshold:g} on")
    names = np.array(text_cells(classes), object)
    leaf_rules = rules(predictor, complete=True) if explain else {}
    rule_cell = cache(lambda leaf: text_cells([leaf_rules[leaf]])[0])
    has_id = schema.id in data.names_for(schema)
    header = ["id"] * has_id + ["prediction", *(f"p({label})" for label in classes)]
    write_lines(zip(text_cells(header + ["rule"] * explain)))
    for rows, chunk in data.rows(schema):
        shares, leaves = predictor.answer(rows)
        if schema.regression:
            table = [number_cells(shares)]
        else:
            predicted = names[choose(shares, serving.threshold, code)].tolist()
            table = [predicted, number_cells(shares.round(6))]
        if has_id:
            table.insert(0, text_cells(cells(chunk.columns.get(schema.id, [None] * len(rows)))))
        if explain:
            table.append(list(map(rule_cell, leaves.tolist())))
        write_lines(table)


def show(
    model: options.Model,
    form: Annotated[Literal["rules", "nodes", "dot", "json"], typer.Option("--format")] = "rules",
    as_json: options.AsJson = False,
    env: options.Env = None,
) -> None:
    """Print a model's tree."""
    from stormtree.trees import explain, node_table

    predictor = _open(model, env)[0]
    if as_json or form == "json":
        print(json.dumps(explain.to_json(predictor)))
    elif form == "nodes":
        node_table.write(predictor, sys.stdout)
    else:
        lines = explain.dot(predictor) if form == "dot" else explain.rules(predictor).values()
        print(*lines, sep="\n", flush=True)
        if form == "rules":
            note(explain.importance_line(predictor))


def _open(model: str, env: str | None) -> tuple[Predictor, ServingSettings, str]:
    """The predictor, serving settings and class weights, as `classify` would use them."""
    if options.is_file(model):
        from stormtree.learners import model_file
        from stormtree.redis.serving_settings import ServingSettings
        from stormtree.trees import node_table

        if node_table.is_table(model):
            return node_table.read(model), ServingSettings(), ""
        learner = model_file.read(model)[0]
        classweights = getattr(learner.settings, "classweights", "")
        return learner.predictor(), ServingSettings(), classweights
    from stormtree.redis.models import SERVING, open_model
    from stormtree.redis.tuning import class_weights_of, read_serving_tuning, values_of
    from stormtree.redis.versions import served_snapshot

    try:
        _, predictor = served_snapshot(stored := open_model(model, env))
    except StormtreeError as error:
        raise StormtreeError(f"there is no file {model}, and {error}") from error
    tuning = read_serving_tuning(stored, stored.record(SERVING).get("tuning", {}))
    return predictor, stored.serving.changed(values_of(tuning)), class_weights_of(stored)
