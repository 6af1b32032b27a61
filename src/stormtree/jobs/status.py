"""All that is known about a model on a cluster, from Redis, Kafka and its tasks."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from typing import Any

from stormtree.base.errors import StormtreeError
from stormtree.jobs.serving.record import COUNTS, read_scoreboard
from stormtree.kafka import clients
from stormtree.kafka.progress import losses, progress
from stormtree.redis import activity
from stormtree.redis.builds import build_status
from stormtree.redis.health import bytes_used, check_redis
from stormtree.redis.journal import read_committed
from stormtree.redis.models import SERVING, TRAINING, StoredModel
from stormtree.redis.tuning import Tuning, created_tuning, read_serving_tuning, read_tuning
from stormtree.redis.versions import pinned

_SERVING_TOTALS = (
    "rows_classified",
    "rows_rejected",
    "unknown_fields",
    "rows_scored",
    "tombstones",
)


_SERVED_ROLES = "classify", "labels"
# Messages that were lost are a problem for this long. Their count stays.
_LOSS_SECONDS = 86_400


def gather_status(model: StoredModel, list_topologies: Callable[[], list[Any]]) -> dict[str, Any]:
    """A server that does not answer leaves its part empty, and adds to `problems`."""
    problems, topologies = [], []
    try:
        topologies = list_topologies()
    except StormtreeError as error:
        problems.append(str(error))
    training, pin = model.record(TRAINING), pinned(model)
    serving, scoreboard = read_committed(
        model, SERVING, lambda record: (record, read_scoreboard(model, record))
    )
    inputs = _inputs(model, training, serving, problems)
    try:
        problems += check_redis(model.client)
    except StormtreeError as error:
        problems.append(str(error))
    tasks = _tasks(topologies, activity.read_loads(model))
    settings = _settings(model, training, serving, {task.get("job") for task in tasks})
    problems += [setting["error"] for setting in settings.values() if "error" in setting]
    problems += sorted({task["problem"] for task in tasks if "problem" in task})
    totals, scores = Counter(serving.get("totals", {})), scoreboard.to_json()
    return {
        "name": model.name,
        "rows_learned": training.get("rows_learned", 0),
        "rows_rejected": training.get("rows_rejected", 0),
        "rows_without_label": training.get("rows_without_label", 0),
        "unknown_fields": training.get("unknown_fields", 0),
        "tombstones": training.get("tombstones", 0),
        "version": (version := training["version"] if training.get("snapshots") else 0),
        "serving_version": pin["version"] if pin else version,
        "pinned": pin is not None,
        "fingerprint": training.get("fingerprint"),
        **inputs["train"],
        "redis_bytes": bytes_used(model),
        **training.get("summary", {}),
        **({"build": build} if (build := build_status(model, training)) else {}),
        "classify": {
            **{name: totals[name] for name in _SERVING_TOTALS},
            **inputs["classify"],
            **{name: value for name, value in scores.items() if name != "rows"},
        },
        "labels": {
            **dict.fromkeys([*COUNTS, "waiting_bytes"], 0),
            **serving.get("labels", {}),
            **{name: totals[name] for name in ("labels_rejected", "rows_too_large")},
            "tombstones": totals["label_tombstones"],
            **inputs["labels"],
        },
        "settings": settings,
        "retunings": training.get("retunings", []),
        "topics": model.topics,
        "tasks": tasks,
        "notices": activity.read_notices(model),
        "problems": problems,
    }


def _inputs(
    model: StoredModel, training: dict[str, Any], serving: dict[str, Any], problems: list[str]
) -> dict[str, dict[str, Any]]:
    """The lag and the lost messages of each role's topics. Recent losses add to the `problems`."""
    read = [("train", topic, training.get("offsets", {})) for topic in model.topics_of(TRAINING)]
    read += [(role, model.topics[role], serving.get("offsets", {})) for role in _SERVED_ROLES]
    found: dict[str, dict[str, Any]] = {r: {"lag": None, "messages_lost": 0} for r, _, _ in read}
    for role, topic, offsets in read:
        lost = losses(offsets, topic)
        found[role]["messages_lost"] += lost["messages"]
        if lost["time"] > time.time() - _LOSS_SECONDS:
            problems.append(lost["text"])
    try:
        with closing(clients.consumer(model.environment)) as consumer:
            states = [progress(consumer, topic, offsets) for _, topic, offsets in read]
    except StormtreeError as error:
        problems.append(str(error))
        return found
    for (role, topic, _), (lag, expired) in zip(read, states, strict=True):
        found[role]["lag"] = (found[role]["lag"] or 0) + lag
        # Each of SPRINT's builds takes whatever its topics hold at the time.
        if expired and (role, model.settings.family) != ("train", "sprint"):
            found[role]["messages_lost"] += expired
            problems.append(f"{topic} has lost {expired:,} messages, which expired unread.")
    return found


def _settings(
    model: StoredModel, training: dict[str, Any], serving: dict[str, Any], running: set[Any]
) -> Tuning:
    """The settings in force or, for a job that is not running, those that it will start with."""
    learning, answering = training.get("tuning") or created_tuning(model), serving.get("tuning", {})
    if TRAINING not in running:
        learning = read_tuning(model, learning)
    if SERVING not in running or not answering:
        answering = read_serving_tuning(model, answering)
    return learning | answering


def _tasks(
    topologies: list[dict[str, Any]], loads: dict[str, dict[int, dict[str, Any]]]
) -> list[dict[str, Any]]:
    """Join Nimbus's list of tasks with their own reports. Under `sparse run` it has no list."""
    tasks = {}
    for topology in topologies:
        for task in topology["tasks"]:
            state = "failing" if task["last_error"] else "starting"
            known = {"topology": topology["name"], "state": state}
            tasks[topology["id"], task["task"]] = known | task
    for topology_id, reported in loads.items():
        for number, load in reported.items():
            known = {"topology": topology_id, "task": number, "last_error": None}
            known = tasks.get((topology_id, number), known)
            tasks[topology_id, number] = known | {"state": "running"} | load
    return [tasks[key] for key in sorted(tasks)]
