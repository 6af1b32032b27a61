"""A job's past: its figures over time, and its events. It is committed with the job's record."""

import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import orjson

from stormtree.base.errors import StormtreeError

from .chunks import Chunks
from .models import SERVING, TRAINING, StoredModel

KEPT_EVENTS = 1_000
_KEPT_POINTS = 400
_ATTEMPTS = 20


def thinned(items: list[dict[str, Any]], most: int, newest: int = 1) -> list[dict[str, Any]]:
    """Keep `most` items, with wider gaps between older ones. The first and the `newest` stay."""
    items = list(items)
    while len(items) > most:
        times = [item["time"] for item in items]
        gaps = [
            (times[at + 1] - times[at - 1]) / (abs(times[-1] - times[at]) + 1)
            for at in range(1, len(items) - newest)
        ]
        del items[1 + gaps.index(min(gaps))]
    return items


def read_journal(model: StoredModel, job: str, record: Mapping[str, Any]) -> dict[str, list[Any]]:
    if "journal" not in record:
        return {"history": [], "events": []}
    return Chunks(model, job).read(record["journal"])


def write_journal(
    model: StoredModel,
    job: str,
    record: Mapping[str, Any],
    name: str,
    point: Mapping[str, Any],
    events: Iterable[Mapping[str, Any]],
) -> str:
    """Add a point and events to the record's journal. Returns the name of its new chunk."""
    journal, now = read_journal(model, job, record), {"time": time.time()}
    history = thinned([*journal["history"], {**now, **point}], _KEPT_POINTS)
    events = [*journal["events"], *({**now, **event} for event in events)][-KEPT_EVENTS:]
    return Chunks(model, job).write(f"journal:{name}", {"history": history, "events": events})


def read_committed[Result](
    model: StoredModel, job: str, read: Callable[[dict[str, Any]], Result]
) -> Result:
    """Call `read` with a job's record, and again if a commit deleted its chunks meanwhile."""
    for _ in range(_ATTEMPTS):
        record = model.record(job)
        try:
            return read(record)
        except StormtreeError:
            if model.record(job) == record:
                raise
    raise StormtreeError(f"model {model.name} changes faster than it can be read; try again")


def journal_of(model: StoredModel, job: str) -> dict[str, list[Any]]:
    return read_committed(model, job, lambda record: read_journal(model, job, record))


def note_action(model: StoredModel, kind: str, text: str) -> None:
    """Record an event that a command caused, outside any job."""
    rows = model.record(TRAINING).get("rows_learned", 0)
    event = orjson.dumps({"time": time.time(), "row": rows, "kind": kind, "text": text})
    key = model.key("actions")
    model.client.pipeline().rpush(key, event).ltrim(key, -KEPT_EVENTS, -1).execute()


def events_of(model: StoredModel) -> list[dict[str, Any]]:
    """All events, each with its `time`, `kind`, `text`, and the `row` that training had reached."""
    events = list(map(orjson.loads, model.client.lrange(model.key("actions"), 0, -1)))
    events += journal_of(model, TRAINING)["events"] + journal_of(model, SERVING)["events"]
    return sorted(events, key=lambda event: (event["time"], event["row"]))
