"""The commands that learn a file with no server, and the one that makes a file."""

import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from stormtree.base.errors import StormtreeError
from stormtree.base.writing import replacing
from stormtree.learners.registry import learner_class, preset

from . import options
from .output import Bar, print_classes, print_details, progress_bar

if TYPE_CHECKING:
    from stormtree.data.labelled import LabelledRows
    from stormtree.data.rows import Rows
    from stormtree.data.schema import Schema

Jobs = Annotated[int, typer.Option(min=1, max=1_000, help="Threads. They never change the model.")]
_SPRINT_FOLDS = 5
_SUMMARY_FIELDS = ("folds", "trees", "leaves", "drifts", "swaps", "clipped_targets")


def train(
    file: options.File,
    learner: options.LearnerName = "pht",
    changes: options.Changes = None,
    save: Annotated[Path | None, typer.Option(help="Write the model to this file.")] = None,
    jobs: Jobs = 1,
    target: options.Target = None,
    id_column: options.IdColumn = None,
    ignore: options.Ignore = None,
    types: options.Types = None,
    read: options.Read = None,
    as_json: options.AsJson = False,
) -> None:
    """Learn a file's rows in their order."""
    from stormtree.data.labelled import LabelledRows
    from stormtree.learners import model_file

    options.check_output("--save", save, file)
    settings = preset(learner).changed(options.pairs("--set", changes))
    data = options.open_file(file, read)
    schema = options.schema_from(data, learner, target, id_column, ignore, types)
    started = time.perf_counter()
    with progress_bar() as bar:
        labelled = LabelledRows(data, schema, lambda share: bar("reading", share))
        model = _fit(schema, settings, labelled, jobs, bar)
    if save:
        model_file.save(model, save)
    details = {"rows": model.rows, "fingerprint": model.fingerprint()}
    print_details(details | model.summary() | _file_details(labelled, schema, started), as_json)


def evaluate(
    file: options.File,
    learner: options.LearnerName = "pht",
    changes: options.Changes = None,
    delay: Annotated[int, typer.Option(min=0, help="Labels come this many rows late.")] = 0,
    folds: Annotated[
        int | None, typer.Option(min=2, help="Cross-validate.", show_default="5 for sprint")
    ] = None,
    report: Annotated[
        Path | None,
        typer.Option(metavar="HTML", help="Also write the scores and charts to this file."),
    ] = None,
    jobs: Jobs = 1,
    target: options.Target = None,
    id_column: options.IdColumn = None,
    ignore: options.Ignore = None,
    types: options.Types = None,
    read: options.Read = None,
    as_json: options.AsJson = False,
) -> None:
    """Score a learner on a file: by predicting each row and then learning it, or in folds."""
    from stormtree.data.labelled import LabelledRows
    from stormtree.learners import prequential
    from stormtree.learners.cross_validation import cross_validate

    options.check_output("--report", report, file)
    settings = preset(learner).changed(options.pairs("--set", changes))
    data = options.open_file(file, read)
    folds = folds or _SPRINT_FOLDS * (settings.family == "sprint")
    if folds and delay:
        raise StormtreeError("--delay is for a stream learner that is tested without --folds")
    schema = options.schema_from(data, learner, target, id_column, ignore, types)
    started, fold_name = time.perf_counter(), ""
    with progress_bar() as bar:
        labelled = LabelledRows(data, schema, lambda share: bar(f"{fold_name}reading", share))

        def fit(fold: int, rows: Iterable[Rows]) -> Any:
            nonlocal fold_name
            fold_name = f"fold {fold + 1} of {folds}: "
            return _fit(schema, settings, rows, jobs, lambda s, n: bar(fold_name + s, n))

        if folds:
            scores, classes, model = cross_validate(schema, labelled, folds, fit)
            figures = scores.to_json(classes)
        else:
            model = learner_class(learner).new(schema, settings, jobs)
            board, early = prequential.evaluate(model, labelled, delay)
            scores, figures = board.scores, board.to_json()
            figures |= {"rows": early + scores.rows, "rows_before_first_label": early}
    summary = model.summary() | ({"folds": folds} if folds else {})
    if folds:  # These scores depend on the order of the rows, which folds do not keep.
        ordered = ("recent_", "repeat_last_")
        figures = {name: value for name, value in figures.items() if not name.startswith(ordered)}
    figures |= {name: summary[name] for name in _SUMMARY_FIELDS if name in summary}
    figures |= _file_details(labelled, schema, started)
    print_details(figures, as_json)
    if not as_json:
        print_classes(figures)
    if report:
        from stormtree.web.report import report_page

        with replacing(report) as output:
            output.write(report_page(Path(file).name, scores, figures, model, not folds).encode())


def generate(
    name: Annotated[
        str, typer.Argument(help="agrawal, hyperplane, rbf, sea, or friedman for regression.")
    ],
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


def _fit(schema: Schema, settings: Any, batches: Iterable[Rows], jobs: int, bar: Bar) -> Any:
    learner = learner_class(settings.family)
    if settings.family == "sprint":
        return learner.build(schema, settings, batches, jobs, bar)
    model = learner.new(schema, settings, jobs)
    for rows in batches:
        model.learn(rows)
    return model


def _file_details(labelled: LabelledRows, schema: Schema, started: float) -> dict[str, Any]:
    seconds = round(time.perf_counter() - started, 3)
    return labelled.counts | {"seconds": seconds, "schema": schema.to_json()}
