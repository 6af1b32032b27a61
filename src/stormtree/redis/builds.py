"""The queue of a SPRINT model's jobs. The training record's `build` says how far it has come."""

from collections.abc import Mapping
from typing import Any

import orjson

from .models import StoredModel

WAITING, DONE, FAILED = "waiting", "done", "failed"


def submit(model: StoredModel, job: dict[str, Any]) -> int:
    """Returns the job's number."""
    return model.client.rpush(model.key("jobs"), orjson.dumps(job))


def next_job(model: StoredModel, record: Mapping[str, Any]) -> dict[str, Any] | None:
    """The first job that has not ended, with its `number`."""
    ended = _ended(record)
    stored = model.client.lindex(model.key("jobs"), ended)
    return stored and orjson.loads(stored) | {"number": ended + 1}


def build_status(model: StoredModel, record: Mapping[str, Any]) -> dict[str, Any] | None:
    """The job in hand or, if there is none, the last."""
    build, job = record.get("build"), next_job(model, record)
    if job is not None and (build is None or build["job"] != job["number"]):
        build = {"job": job["number"], "source": job["source"], "state": WAITING}
    if build is None:
        return None
    failures = record.get("failed_builds")
    earlier = failures and failures[-1]["job"] != build["job"] and failures[-1]
    last_failure = {"last_failure": f"job {earlier['job']}: {earlier['error']}"} if earlier else {}
    return (
        build
        | {"jobs_after_it": model.client.llen(model.key("jobs")) - build["job"]}
        | last_failure
    )


def outcome(record: Mapping[str, Any], number: int) -> dict[str, Any] | None:
    """None until the job has ended."""
    if _ended(record) < number:
        return None
    failed = (build for build in record.get("failed_builds", []) if build["job"] == number)
    return next(failed, {"job": number, "state": DONE})


def _ended(record: Mapping[str, Any]) -> int:
    build = record.get("build")
    return build["job"] - (build["state"] not in (DONE, FAILED)) if build else 0
