"""The page that `evaluate --report` writes."""

from collections.abc import Mapping
from typing import Any

from stormtree.trees.scores import Errors, Scores

from . import sections
from .charts import chart, numbers, percents
from .markup import document, tag
from .sections import percent, section
from .tree import foldable_tree


def report_page(
    title: str, scores: Scores | Errors, figures: Mapping[str, Any], model: Any, in_order: bool
) -> str:
    events = model.events() if hasattr(model, "events") else []
    if regression := isinstance(scores, Errors):
        name, headline = "MAE", {"MAE": figures["mae"], "RMSE": figures["rmse"]}
    else:
        name, headline = "Accuracy", {"accuracy": percent(figures["accuracy"])}
        headline |= {"kappa": figures["kappa"], "PR-AUC": figures.get("pr_auc")}
    parts = [
        tag("header", tag("h1", title), tag("p", "stormtree evaluate"), id="header"),
        sections.tiles({"rows": figures["rows"]} | headline),
    ]
    if in_order:
        line = {"each row predicted, then learned": scores.trend.points()}
        marks, axis = sections.drift_marks(events, "row"), numbers if regression else percents
        drawn = chart(name, line, numbers, axis, marks, sections.WIDE_CHART)
        parts.append(section("accuracy", f"{name} by row", drawn, width="full"))
    parts.append(section("scores", "Scores", sections.figures_table(figures)))
    if isinstance(scores, Scores):
        curve = sections.precision_by_recall(scores, figures)
        parts.append(section("classes", "Classes", sections.class_tables(figures), curve))
    if model.rows:
        parts.append(section("tree", "Tree", foldable_tree(model.predictor()), width="full"))
    parts.append(section("settings", "Settings", sections.figures_table(model.settings.to_json())))
    if in_order:
        parts.append(section("events", "Events", sections.events_table(events)))
    return document(title, parts, live=False)
