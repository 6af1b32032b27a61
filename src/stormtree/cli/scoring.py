"""How `evaluate` ends: its scores on the terminal, as JSON, or as a page."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from . import options
from .tables import print_classes

if TYPE_CHECKING:
    from stormtree.trees.scores import Errors, Scores

Report = Annotated[
    Path | None, typer.Option(metavar="HTML", help="Also write the scores and charts to this file.")
]


def show_scores(
    scores: Scores | Errors,
    classes: list[Any],
    model: Any,
    facts: Mapping[str, Any],
    file: str,
    report: Path | None,
    as_json: bool,
    in_order: bool = True,
) -> None:
    """`classes` name the scores' codes. Unless `in_order`, the rows were scored in folds."""
    figures = scores.to_json(classes)
    if not in_order:
        figures = {
            name: value
            for name, value in figures.items()
            if not name.startswith(("recent_", "repeat_last_"))
        }
    figures |= facts
    options.report(figures, as_json)
    if not as_json:
        print_classes(figures)
    if report:
        from stormtree.web.report import report_page

        page = report_page(Path(file).name, scores, figures, model, in_order)
        report.write_text(page, encoding="utf-8")
