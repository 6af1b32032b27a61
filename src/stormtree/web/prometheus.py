"""The dashboard's figures in Prometheus's text format."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from stormtree.redis.models import SERVING, TRAINING

from .overview import Overview

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

Sample = tuple[str, dict[str, Any], Any]

_TASK_LABELS = ("topology", "component", "task", "supervisor")
_TOPIC_FIGURES = {"lag": "kafka_lag_messages", "messages_lost": "kafka_messages_lost_total"}
_COUNTER = re.compile(
    r"drifts|swaps|unknown_fields|rows_without_label|rows_too_large|tombstones"
    r"|(rows|labels)_(learned|classified|rejected|scored|joined|expired|repeated)"
)


def exposition(overviews: Mapping[str, Overview | None]) -> str:
    """`overviews` has each model by name, with None for one that cannot be read."""
    families: dict[str, list[str]] = {}
    for model, overview in overviews.items():
        readable: Sample = "readable", {}, overview is not None
        for name, labels, value in [readable, *(_samples(overview) if overview else ())]:
            if isinstance(value, int | float):
                named = {"model": model} | labels
                listed = ",".join(f'{key}="{_escaped(text)}"' for key, text in named.items())
                number = repr(value + 0).replace("inf", "Inf").replace("nan", "NaN")
                families.setdefault(f"stormtree_{name}", []).append(f"{{{listed}}} {number}\n")
    return "".join(
        f"# TYPE {name} {'counter' if name.endswith('_total') else 'gauge'}\n"
        + "".join(name + sample for sample in samples)
        for name, samples in families.items()
    )


def _samples(overview: Overview) -> Iterator[Sample]:
    status, served = overview.status, overview.status["classify"]
    for prefix, role, figures in (
        ("", "train", status),
        ("classify_", "classify", served),
        ("late_", "labels", status["labels"]),
    ):
        own = {name: value for name, value in figures.items() if name not in _TOPIC_FIGURES}
        yield from _flat(prefix, own)
        for name, metric in _TOPIC_FIGURES.items():
            yield metric, {"topic": status["topics"][role]}, figures[name]
    yield from _flat("build_", status.get("build", {}))
    for job in (TRAINING, SERVING):
        # Prometheus keeps the label `job` for itself.
        yield "topology_up", {"role": job}, overview.is_running(job)
        yield "rows_per_second", {"role": job}, overview.rate(job)
    for name, figures in served.get("classes", {}).items():
        for figure in ("precision", "recall", "pr_auc"):
            yield f"classify_class_{figure}", {"class": name}, figures[figure]
    for name, setting in status["settings"].items():
        yield "setting", {"setting": name}, setting["value"]
    # For a while after a topology is replaced, its tasks share their names with the new one's.
    for task in {(task["topology"], task["task"]): task for task in status["tasks"]}.values():
        labels = {key: task.get(key) or "" for key in _TASK_LABELS}
        yield "task_running", labels, task["state"] == "running"
        yield "task_busy_ratio", labels, task.get("busy")
        yield "task_last_error_timestamp_seconds", labels, task.get("last_error_time")
    yield "problems", {}, len(status["problems"])


def _flat(prefix: str, figures: Mapping[str, Any]) -> Iterator[Sample]:
    for name, value in figures.items():
        suffix = "_total" if _COUNTER.fullmatch(name) else ""
        yield prefix + re.sub(r"\W", "_", name, flags=re.ASCII) + suffix, {}, value


def _escaped(text: Any) -> str:
    return str(text).replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")
