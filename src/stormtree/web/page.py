"""The live page."""

from collections import Counter
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlencode

from stormtree.redis.models import SERVING, TRAINING

from . import sections
from .charts import chart, numbers, percents, times
from .markup import Html, document, formatted, table, tag
from .overview import Overview
from .sections import class_tables, drift_marks, figures_table, percent, section, timestamp

SPANS = {"15 minutes": 900, "6 hours": 21_600, "7 days": 604_800, "all": float("inf")}
_SMALL_CHART = (560, 150)


def model_page(
    overview: Overview,
    tree: Sequence[Html],
    rejections: Sequence[dict[str, Any]],
    names: Sequence[str],
    span: str,
) -> str:
    status, name = overview.status, overview.model.name
    elsewhere = ("name", "fingerprint", "pinned", "lag", "version", "serving_version")
    learning = {key: value for key, value in status.items() if key not in elsewhere}
    learning |= status.get("build", {})
    served = f"Tree of version {status['serving_version']:,}" if tree else "Tree"
    parts = [
        _header(name, names, span),
        _warnings(_warning_texts(overview)),
        _tiles(overview),
        *_charts(overview, overview.time - SPANS[span]),
        section("tree", served, tree or tag("p", "No tree yet.", class_="quiet")),
        section("events", "Events", sections.events_table(overview.events)),
        section("tasks", "Storm tasks", _tasks(status["tasks"]), width="full"),
        section("learning", "Training", figures_table(learning), width="third"),
        section("served", "Served answers", figures_table(status["classify"]), width="third"),
        section("labels", "Late labels", figures_table(status["labels"]), width="third"),
        section("settings", "Settings in force", _settings(status["settings"])),
        section("versions", "Versions", _versions(overview.versions)),
        section("rejected", "Recent rejected rows", _rejections(rejections)),
    ]
    if not overview.model.schema.regression:
        parts.append(section("classes", "Served classes", class_tables(status["classify"])))
    return document(name, parts, live=True)


def message_page(text: str, names: Sequence[str] = ()) -> str:
    return document("dashboard", _header("stormtree", names, ""), _warnings([text]), live=True)


def _header(name: str, names: Sequence[str], span: str) -> Html:
    def link(text: str, current: bool, **query: str) -> Html:
        return tag("a", text, href=f"?{urlencode(query)}", aria_current="true" if current else None)

    others = [link(other, other == name, model=other) for other in names if names != [name]]
    spans = [link(text, text == span, model=name, span=text) for text in SPANS if span]
    return tag("header", tag("h1", name), tag("nav", others), tag("nav", spans), id="header")


def _warnings(texts: Sequence[str]) -> Html:
    return tag("div", (tag("p", text, role="alert") for text in texts), id="warnings")


def _warning_texts(overview: Overview) -> list[str]:
    status, model, texts = overview.status, overview.model, []
    for job, topology in ((TRAINING, model.settings.family), (SERVING, "classify")):
        if not any(task.get("job") == job for task in status["tasks"]):
            texts.append(f"{job.capitalize()} is down: no {topology} topology is running.")
    states = [task["state"] for task in status["tasks"] if task["state"] != "running"]
    for state, count in sorted(Counter(states).items()):
        texts.append(f"{count} of the Storm tasks {'is' if count == 1 else 'are'} {state}.")
    if not status["rows_learned"]:
        texts.append("This model has learned no rows yet.")
    if status["pinned"]:
        texts.append(
            f"Rolled back: version {status['serving_version']} is served until "
            f"`stormtree models resume {model.name}`."
        )
    notices = [notice for notice in status["notices"] if notice["time"] > overview.time - 86_400]
    return texts + status["problems"] + [notice["text"] for notice in notices]


def _tiles(overview: Overview) -> Html:
    status, served = overview.status, overview.status["classify"]
    if overview.model.schema.regression:
        scores = {"MAE, training": status.get("recent_mae")}
        scores["MAE, served"] = served.get("recent_mae")
    else:
        accuracy = status.get("recent_accuracy", status.get("training_accuracy"))
        scores = {"accuracy, training": percent(accuracy)}
        scores["accuracy, served"] = percent(served.get("recent_accuracy"))
    lags = (status["lag"], served["lag"], status["labels"]["lag"])
    figures = {
        "rows learned": status["rows_learned"],
        **scores,
        "learned a second": round(overview.rate(TRAINING)),
        "served a second": round(overview.rate(SERVING)),
        "Kafka lag, messages": None if None in lags else sum(lags),
        "rows in the window": status.get("window"),
        "version served": status["serving_version"] or None,
    }
    return sections.tiles(figures)


def _charts(overview: Overview, since: float) -> list[Html]:
    def line(job: str, figure: str) -> list[tuple[float, Any]]:
        return [(p["time"], p.get(figure)) for p in overview.history[job] if p["time"] >= since]

    regression = overview.model.schema.regression
    name, axis = ("MAE", numbers) if regression else ("Accuracy", percents)
    scores = {
        "training": line(TRAINING, name.lower()),
        "served answers, when their labels came": line(SERVING, name.lower()),
    }
    rates = {
        label: [point for point in overview.rates(job) if point[0] >= since]
        for label, job in (("learned", TRAINING), ("served", SERVING))
    }
    marks, window = drift_marks(overview.events, "time"), {"rows": line(TRAINING, "window")}
    accuracy = chart(name, scores, times, axis, marks, sections.WIDE_CHART)
    return [
        section("accuracy", f"{name} over time, on the latest rows", accuracy, width="full"),
        section("rate", "Rows a second", chart("Rows a second", rates, times, size=_SMALL_CHART)),
        section("window", "Window", chart("Window", window, times, numbers, marks, _SMALL_CHART)),
    ]


def _tasks(tasks: Sequence[dict[str, Any]]) -> Html:
    def row(task: dict[str, Any]) -> list[Any]:
        busy = task.get("busy")
        return [
            *map(task.get, fields),
            tag("span", task["state"], class_="good" if task["state"] == "running" else "bad"),
            task.get("supervisor"),
            f"{task['host']}:{task['port']}" if "host" in task else None,
            None if busy is None else tag("span", tag("meter", value=busy), f" {busy:.0%}"),
            task["last_error"] and tag("pre", task["last_error"]),
        ]

    fields = ["topology", "component", "task"]
    header = [*fields, "state", "supervisor", "worker", "busy", "last error"]
    return table(header, map(row, tasks), "No topology is running for this model.")


def _settings(settings: dict[str, dict[str, Any]]) -> Html:
    rows = ([name, formatted(each["value"]), each["key"] or ""] for name, each in settings.items())
    return table(["setting", "value", "Redis key"], rows)


def _versions(versions: Sequence[dict[str, Any]]) -> Html:
    figure = "mae" if any("mae" in version for version in versions) else "accuracy"
    rows = (
        [v["version"], timestamp(v["time"]), v["rows"], v.get(figure), "served" * v["serving"]]
        for v in reversed(versions)
    )
    return table(["version", "time", "rows", figure, ""], rows)


def _rejections(rejections: Sequence[dict[str, Any]]) -> Html:
    fields = ["topic", "partition", "offset", "line", "reason"]
    rows = ([timestamp(r["time"]), *map(r.get, fields)] for r in rejections)
    return table(["time", *fields], rows)
