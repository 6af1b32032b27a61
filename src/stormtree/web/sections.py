"""The parts that the live page and the report share."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from stormtree.trees.scores import Scores

from .charts import chart, numbers, percents
from .markup import Html, formatted, table, tag

WIDE_CHART = (1_160, 210)
_MOST_CLASSES, _MOST_COLUMNS, _MOST_EVENTS = 100, 12, 50
_LABELS = {
    "pr_auc": "PR-AUC", "pr_auc_class": "PR-AUC's class", "mae": "MAE", "rmse": "RMSE",
    "recent_mae": "recent MAE", "repeat_last_label": "no-change baseline",
    "repeat_last_label_mae": "no-change baseline's MAE",
}  # fmt: skip


def section(name: str, title: str, *content: Any, width: str = "half") -> Html:
    return tag("section", tag("h2", title), content, id=name, class_=width)


def tiles(figures: Mapping[str, Any]) -> Html:
    boxes = (tag("div", tag("dt", key), tag("dd", formatted(figures[key]))) for key in figures)
    return tag("dl", boxes, id="tiles", class_="tiles")


def percent(share: float | None) -> str | None:
    return None if share is None else f"{share:.1%}"


def timestamp(seconds: float) -> Html:
    return tag("time", datetime.fromtimestamp(seconds).strftime("%Y-%m-%d %H:%M:%S"))


def figures_table(figures: Mapping[str, Any]) -> Html:
    rows = (
        [_LABELS.get(key, key.replace("_", " ")), tag("span", formatted(value), class_="figure")]
        for key, value in figures.items()
        if not isinstance(value, dict | list)
    )
    return table((), rows)


def class_tables(figures: Mapping[str, Any]) -> list[Html]:
    classes, confusion = figures.get("classes", {}), figures.get("confusion", {})
    names = sorted(classes, key=lambda name: -classes[name]["rows"])
    rows = ([name, *classes[name].values()] for name in names[:_MOST_CLASSES])
    parts = [table(["class", "rows", "precision", "recall", "PR-AUC"], rows, "No labels yet.")]
    if columns := names[:_MOST_COLUMNS]:
        matrix = ([name, *(confusion[name].get(other, 0) for other in columns)] for name in columns)
        parts.append(table(["true class", *(f"as {name}" for name in columns)], matrix))
    if len(names) > _MOST_COLUMNS:
        text = f"The commonest of {len(names):,} classes are shown; --json gives all."
        parts.append(tag("p", text, class_="quiet"))
    return parts


def precision_by_recall(scores: Scores, figures: Mapping[str, Any]) -> Html | None:
    if "pr_auc" not in figures:
        return None
    recall, precision = (part.tolist() for part in scores.ranking.curve(scores.rarest()))
    points = [(0, precision[0]), *zip(recall, precision, strict=True)]
    line = {f"precision by recall, for {figures['pr_auc_class']}": points}
    return chart("Precision by recall", line, numbers, percents)


def events_table(events: Sequence[Mapping[str, Any]]) -> Html:
    timed = bool(events) and "time" in events[0]
    rows = (
        [*([timestamp(event["time"])] if timed else []), event["row"], event["kind"], event["text"]]
        for event in reversed(events[-_MOST_EVENTS:])
    )
    return table([*["time"] * timed, "row", "event", ""], rows)


def drift_marks(events: Sequence[Mapping[str, Any]], axis: str) -> list[tuple[float, str]]:
    return [
        (event[axis], f"Drift at row {event['row']:,}: {event['text']}")
        for event in events
        if event["kind"] == "drift"
    ]
