"""Changes to a model that no topology is training: import, new columns, reset and delete."""

import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from stormtree.base.errors import StormtreeError
from stormtree.learners.contract import Model

from .checkpoints import chunks_named, read_learner, write_learner
from .commit import FENCED, LEASE_MS, Lease
from .journal import read_committed
from .models import SERVING, TRAINING, StoredModel
from .snapshots import Progress, with_progress

_RELEASE = """
if redis.call('HGET', KEYS[1], 'owner') == ARGV[1] then redis.call('HSET', KEYS[1], 'expiry', 0) end
"""
# These parts of a record say how far training has read, and which joined rows it has learned.
_POSITION = ("offsets", "joined")


def export_learner(model: StoredModel) -> Model:
    """The learner of the last commit. Training may go on meanwhile."""

    def read(record: dict[str, Any]) -> Model:
        if "checkpoint" not in record:
            raise StormtreeError(f"model {model.name} has not learned any row yet")
        return read_learner(model, record["checkpoint"])

    return read_committed(model, TRAINING, read)


def import_learner(model: StoredModel, learner: Any, source: str, overwrite: bool) -> int:
    """Put a learner in the model's place. Training keeps its offsets. Returns the new version."""
    _check_same_columns(model, learner, source)
    model = replace(model, settings=learner.settings)
    with _leased(model, TRAINING) as (lease, epoch, old):
        if old.get("rows_learned") and not overwrite:
            raise StormtreeError(
                f"model {model.name} has learned {old['rows_learned']:,} rows; --replace gives "
                "them up, and `stormtree models export` can save them first"
            )
        kept = {part: value for part, value in old.items() if part != "tuning"}
        record = _with_learner(model, kept, learner, epoch, "import", f"imported from {source}")
        _commit(model, lease, epoch, record)
    return record["version"]


def alter_columns(model: StoredModel, add: Mapping[str, str], ignore: Sequence[str]) -> StoredModel:
    """A stream learner keeps all that it has learned. SPRINT's tree stays until its next build."""
    altered = replace(model, schema=model.schema.altered(add, ignore))
    changes = [*(f"added {name}" for name in add), *(f"ignored {name}" for name in ignore)]
    with _leased(model, SERVING), _leased(model, TRAINING) as (lease, epoch, record):
        if "checkpoint" in record and model.settings.family != "sprint":
            learner = read_learner(model, record["checkpoint"])
            learner.widen(altered.schema)
            record = _with_learner(altered, record, learner, epoch, "columns", ", ".join(changes))
        _commit(altered, lease, epoch, record)
    return altered


def reset(model: StoredModel, keep_offsets: bool) -> None:
    """Forget what was learned. What was answered, and what waits for labels, stays."""
    if not keep_offsets:
        _replace_lost_record(model, TRAINING)
    with _leased(model, TRAINING) as (lease, epoch, old):
        # Versions go on counting, so that no two snapshots share a number.
        kept = ("version", *_POSITION) if keep_offsets else ("version",)
        _commit(model, lease, epoch, {part: old[part] for part in kept if part in old})
        model.client.delete(model.key("pinned"), model.key("actions"))


def delete(model: StoredModel) -> None:
    for job in (TRAINING, SERVING):
        _replace_lost_record(model, job)
    with _leased(model, TRAINING), _leased(model, SERVING):
        model.client.unlink(*model.client.scan_iter(model.key("*"), count=10_000))


def _check_same_columns(model: StoredModel, learner: Any, source: str) -> None:
    theirs, ours = learner.codebook.schema, model.schema
    for part in ("features", "kinds", "regression"):
        if getattr(theirs, part) != getattr(ours, part):
            raise StormtreeError(
                f"{source} and model {model.name} differ in their {part}: "
                f"{getattr(theirs, part)!s:.200} against {getattr(ours, part)!s:.200}; "
                "import it under a new name"
            )


@contextmanager
def _leased(model: StoredModel, job: str) -> Iterator[tuple[Lease, int, dict[str, Any]]]:
    """Hold a job's lease. If a topology has only just ended, wait for its lease to run out."""
    me = f"a stormtree command ({uuid.uuid4().hex[:8]})"
    lease, expiry = Lease(model, job, me, writer=me), None
    deadline = time.monotonic() + LEASE_MS / 1_000 + 1
    while (job_state := lease.join()).epoch == FENCED:
        before, expiry = expiry, model.client.hget(model.key(job), "expiry")
        if before not in (None, expiry) or time.monotonic() > deadline:
            raise StormtreeError(
                f"{job_state.owner} is {job} model {model.name}; end it first, with `sparse kill`"
            )
        time.sleep(0.2)
    try:
        yield lease, job_state.epoch, job_state.record
    finally:
        model.client.eval(_RELEASE, 1, model.key(job), me)


def _replace_lost_record(model: StoredModel, job: str) -> None:
    """Topologies stop when a record is lost, because only the user may decide to start afresh."""
    try:
        model.record(job)
    except ValueError:
        model.client.hset(model.key(job), "record", "{}")


def _with_learner(
    model: StoredModel, record: dict[str, Any], learner: Any, epoch: int, kind: str, text: str
) -> dict[str, Any]:
    name = f"{epoch}.{kind}"
    checkpoint = write_learner(model, learner, name)
    state = learner.rows, learner.fingerprint(), learner.summary()
    progress = Progress(*state, checkpoint, learner.predictor, events=[])
    event = {"row": learner.rows, "kind": kind, "text": text}
    return with_progress(model, record, progress, name, anew=True, events=[event])


def _commit(model: StoredModel, lease: Lease, epoch: int, record: dict[str, Any]) -> None:
    if not lease.commit(epoch, record, chunks_named(record), model.definition()):
        raise StormtreeError(f"a topology has taken over model {model.name}; nothing was changed")
