"""The queue of a SPRINT model's jobs. The training record's `build` says how far it has come."""

from collections.abc import Mapping
from typing import Any

import orjson

from .models import StoredModel

WAITING, DONE, FAILED = "waiting", "done", "failed"


def submit(model: StoredModel, job: dict[str, Any]) -> int:
    """Add a job to the queue, and return its number."""
    return model.client.rpush(model.key("jobs"), orjson.dumps(job))


def next_job(model: StoredModel, record: Mapping[str, Any]) -> dict[str, Any] | None:
    """The first job that has not ended, with its `number`."""
    ended = _ended(record)
    stored = model.client.lindex(model.key("jobs"), ended)
    return stored and orjson.loads(stored) | {"number": ended + 1}


def build_status(model: StoredModel, record: Mapping[str, Any]) -> dict[str, Any] | None:
    """The state of the job that is being built or, if there is none, of the last one."""
    build, job = record.get("build"), next_job(model, record)
    if job is not None and (build is None or build["job"] != job["number"]):
        build = {"job": job["number"], "source": job["source"], "state": WAITING}
    if build is None:
        return None
    failures = record.get("failed_builds")
    earlier = failures and failures[-1]["job"] != build["job"] and failures[-1]
    last_failure = {"last_failure": f"job {earlier['job']}: {earlier['error']}"} if earlier else {}
    queued = model.client.llen(model.key("jobs")) - build["job"]
    return build | {"jobs_after_it": queued} | last_failure


def outcome(record: Mapping[str, Any], number: int) -> dict[str, Any] | None:
    """How a job ended, or None if it has not."""
    if _ended(record) < number:
        return None
    failed = (build for build in record.get("failed_builds", []) if build["job"] == number)
    return next(failed, {"job": number, "state": DONE})


def _ended(record: Mapping[str, Any]) -> int:
    build = record.get("build")
    return build["job"] - (build["state"] not in (DONE, FAILED)) if build else 0
