"""The rows of one of SPRINT's jobs, as batches of the form that `typed_batch` gives."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from stormtree.base.errors import StormtreeError
from stormtree.data.files import DataFile
from stormtree.data.labelled import unknown_cells
from stormtree.kafka.backlog import Changed, read_backlog
from stormtree.kafka.batches import Origin
from stormtree.redis.models import StoredModel

from .batches import typed_batch

Batches = Iterator[dict[str, Any] | None]


def read_job(model: StoredModel, job: dict[str, Any]) -> Batches:
    """Yield the job, its batches, and an empty batch or an error. None means a pause."""
    yield job
    # A server that is down does not fail the job, which waits for it.
    faults = (StormtreeError, OSError) if "file" in job else Changed
    try:
        yield from _from_file(model, job) if "file" in job else _from_kafka(model, job)
        yield {}
    except faults as error:
        yield {"error": str(error)}


def _stamp(path: str) -> list[int]:
    status = os.stat(path)
    return [status.st_size, status.st_mtime_ns]


def _from_file(model: StoredModel, job: dict[str, Any]) -> Batches:
    if not os.path.isfile(job["file"]):
        raise StormtreeError(f"{job['file']}: no such file on {os.uname().nodename}")
    stamp, file = _stamp(job["file"]), DataFile(job["file"], job["read"])
    for rows, chunk in file.rows(model.schema):
        yield {
            "origin": Origin.of_range("", 0, 0),
            "rows": list(vars(rows).values()),
            "places": np.zeros((0, 2)),
            "rejections": [],
            "unknown_fields": unknown_cells(chunk, model.schema),
            "tombstones": 0,
            "share": chunk.share,
        }
    if _stamp(job["file"]) != stamp:
        raise StormtreeError(f"{job['file']} changed while it was being read")


def _from_kafka(model: StoredModel, job: dict[str, Any]) -> Batches:
    for read in read_backlog(model.environment, job["ends"], len(model.schema.features)):
        yield read and typed_batch(model, *read[0]) | {"share": read[1]}
