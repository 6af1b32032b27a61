"""The commands that need no server."""

import csv
import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from stormtree.cli import options
from stormtree.errors import StormtreeError

if TYPE_CHECKING:
    from stormtree.data.files import DataFile
    from stormtree.data.rows import Rows
    from stormtree.data.schema import Schema
    from stormtree.model.predictor import Predictor


def train(
    file: options.File,
    learner: options.LearnerName = "pht",
    changes: options.Changes = None,
    save: Annotated[Path | None, typer.Option(help="Write the model to this file.")] = None,
    target: options.Target = None,
    id_column: options.IdColumn = None,
    ignore: options.Ignore = None,
    types: options.Types = None,
    as_json: options.AsJson = False,
) -> None:
    """Learn a file's rows in their order."""
    from stormtree import model_file
    from stormtree.data.files import DataFile
    from stormtree.pht.learner import Learner

    if save and (save.is_dir() or not save.resolve().parent.is_dir()):
        raise StormtreeError(f"--save {save}: that is a folder, or its folder does not exist")
    if save and save.resolve() == Path(file).resolve():
        raise StormtreeError(f"--save {save} would overwrite the data")
    settings, data = options.settings_from(learner, changes), DataFile(file)
    schema = options.schema_from(data, target, id_column, ignore, types)
    model, labelled = Learner.new(schema, settings), _Labelled(data, schema)
    for rows in labelled:
        model.learn(rows)
    if save:
        model_file.save(model, save)
    facts = {"rows": model.grower.rows, "fingerprint": model.fingerprint()}
    options.report(facts | model.trainer.summary() | labelled.facts(), as_json)


def evaluate(
    file: options.File,
    learner: options.LearnerName = "pht",
    changes: options.Changes = None,
    delay: Annotated[int, typer.Option(min=0, help="Labels come this many rows late.")] = 0,
    target: options.Target = None,
    id_column: options.IdColumn = None,
    ignore: options.Ignore = None,
    types: options.Types = None,
    as_json: options.AsJson = False,
) -> None:
    """Predict each row of a file, then learn it, and report the scores."""
    from stormtree.data.files import DataFile
    from stormtree.model.scores import Scores
    from stormtree.pht.learner import Learner
    from stormtree.pht.prequential import Prequential

    settings, data = options.settings_from(learner, changes), DataFile(file)
    schema = options.schema_from(data, target, id_column, ignore, types)
    model, labelled, scores = Learner.new(schema, settings), _Labelled(data, schema), Scores(delay)
    run = Prequential(model, delay)
    for rows in labelled:
        scores.add(*run.step(rows))
    summary = model.trainer.summary()
    shape = {name: summary[name] for name in ("leaves", "drifts", "swaps")}
    options.report(scores.to_json() | shape | labelled.facts(), as_json)


def predict(
    model: options.Model,
    file: options.File,
    explain: Annotated[bool, typer.Option("--explain", help="Add each row's rule.")] = False,
    env: options.Env = None,
) -> None:
    """Print a CSV of each row's predicted class and the classes' probabilities."""
    from stormtree.data.cells import spreadsheet_safe
    from stormtree.data.columns import cells
    from stormtree.data.files import DataFile
    from stormtree.model.explain import rules

    data, predictor = DataFile(file), _open(model, env)
    schema, classes = predictor.codebook.schema, predictor.codebook.classes
    names = [spreadsheet_safe(label) for label in classes]
    reasons = rules(predictor, complete=True) if explain else {}
    has_id = schema.id in data.first_names()
    output = csv.writer(sys.stdout, lineterminator="\n")
    header = ["id"] * has_id + ["prediction", *(f"p({label})" for label in classes)]
    output.writerow(header + ["rule"] * explain)
    for rows, chunk in data.rows(schema):
        shares, leaves = predictor.answer(rows)
        table: list[Any] = [map(names.__getitem__, shares.argmax(axis=1).tolist())]
        table += shares.round(6).T.tolist()
        if has_id:
            ids = cells(chunk.columns.get(schema.id, [None] * len(rows)))
            table.insert(0, map(spreadsheet_safe, ids))
        if explain:
            table.append(map(reasons.__getitem__, leaves.tolist()))
        output.writerows(zip(*table, strict=True))


def show(
    model: options.Model,
    form: Annotated[Literal["rules", "nodes", "dot", "json"], typer.Option("--format")] = "rules",
    as_json: options.AsJson = False,
    env: options.Env = None,
) -> None:
    """Print a model's tree."""
    from stormtree.model import explain

    predictor = _open(model, env)
    if as_json or form == "json":
        print(json.dumps(explain.to_json(predictor)))
    elif form == "nodes":
        from stormtree.data.cells import spreadsheet_safe

        table = (map(spreadsheet_safe, line) for line in explain.nodes(predictor))
        csv.writer(sys.stdout, lineterminator="\n").writerows(table)
    else:
        lines = explain.dot(predictor) if form == "dot" else explain.rules(predictor).values()
        print(*lines, sep="\n")


def generate(
    name: Annotated[str, typer.Argument(help="agrawal, hyperplane, rbf or sea.")],
    rows: Annotated[int, typer.Option(min=1)] = 100_000,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    drift_every: Annotated[
        int | None,
        typer.Option(min=0, help="Rows for each concept; 0 never drifts.", show_default="a third"),
    ] = None,
) -> None:
    """Print a sample stream whose concept drifts, as CSV."""
    from stormtree.data import generators

    generators.write_csv(generators.generate(name, rows, seed, drift_every), sys.stdout.buffer)


class _Labelled:
    """A file's rows that have a label, and a count of what else it held."""

    def __init__(self, data: "DataFile", schema: "Schema") -> None:
        self._data, self._schema = data, schema
        self._unlabelled = self._unknown = 0
        self._started = time.perf_counter()

    def __iter__(self) -> Iterator["Rows"]:
        from stormtree.data.columns import present_cells

        found = 0
        for rows, chunk in self._data.rows(self._schema):
            for name in chunk.columns.keys() - self._schema.known:
                self._unknown += len(present_cells(chunk.columns[name], chunk.length))
            labelled = rows.select(rows.labels >= 0)
            self._unlabelled += len(rows) - len(labelled)
            found += len(labelled)
            yield labelled
        if not found:
            raise StormtreeError(f"{self._data.name}: no row has a {self._schema.target!r}")

    def facts(self) -> dict[str, Any]:
        return {
            "rows_without_label": self._unlabelled,
            "unknown_fields": self._unknown,
            "seconds": round(time.perf_counter() - self._started, 3),
            "schema": self._schema.to_json(),
        }


def _open(model: str, env: str | None) -> "Predictor":
    from stormtree.store.names import is_name

    if Path(model).is_file() or not is_name(model):
        from stormtree import model_file

        return model_file.read(model)[0].trainer.predictor()
    from stormtree.store.models import open_model
    from stormtree.store.snapshots import newest_snapshot

    try:
        _, predictor = newest_snapshot(open_model(model, env))
    except StormtreeError as error:
        raise StormtreeError(f"there is no file {model}, and {error}") from error
    return predictor
