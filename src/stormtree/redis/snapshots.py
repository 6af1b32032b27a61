"""The small predictors that training publishes and ClassifyBolt serves."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from stormtree.base.errors import StormtreeError
from stormtree.base.serialization import refusing_damage

from .chunks import Chunks
from .journal import read_committed, thinned, write_journal
from .models import TRAINING, StoredModel

if TYPE_CHECKING:
    from stormtree.trees.predictor import Predictor

# A busy model publishes every second, so older snapshots are kept at widening distances.
KEPT_SNAPSHOTS, _NEWEST_SNAPSHOTS = 40, 20


class Progress(NamedTuple):
    """Where a learner stands, once the chunks of its checkpoint are written."""

    rows: int
    fingerprint: str
    summary: dict[str, Any]
    checkpoint: dict[str, Any]
    predictor: Callable[[], Predictor]
    # The events since the last commit have a `row`, `kind` and `text`. Some learners keep none.
    events: Sequence[dict[str, Any]] | None = None


def with_progress(
    model: StoredModel,
    record: dict[str, Any],
    progress: Progress,
    name: str,
    anew: bool = False,
    events: Iterable[Mapping[str, Any]] = (),
) -> dict[str, Any]:
    """The training record to commit. A model that is built `anew` or has new rows is published."""
    summary, figure = progress.summary, "mae" if model.schema.regression else "accuracy"
    score = summary.get(f"recent_{figure}", summary.get(f"training_{figure}"))
    point = {"rows": progress.rows, figure: score}
    events = [
        *events,
        *(_events_from_counts(record, progress) if progress.events is None else progress.events),
    ]
    journal = write_journal(
        model, TRAINING, record, name, point | {"window": summary.get("window")}, events
    )
    if anew or progress.rows != record.get("rows_learned", 0):
        predictor = progress.predictor()
        snapshot = {
            "version": record.get("version", 0) + 1,
            "time": time.time(),
            **point,
            "chunk": Chunks(model, TRAINING).write(f"snapshot:{name}", predictor.to_parts()),
        }
        snapshots = [*record.get("snapshots", []), snapshot]
        snapshots = thinned(snapshots, KEPT_SNAPSHOTS, _NEWEST_SNAPSHOTS)
        record = record | {
            "version": snapshot["version"],
            "snapshots": snapshots,
            "most_classes": max(record.get("most_classes", 0), len(predictor.codebook.classes)),
        }
    return record | {
        "rows_learned": progress.rows,
        "fingerprint": progress.fingerprint,
        "summary": progress.summary,
        "checkpoint": progress.checkpoint,
        "journal": journal,
    }


def _events_from_counts(record: Mapping[str, Any], progress: Progress) -> list[dict[str, Any]]:
    """Make events for a learner that only counts its drifts and swaps."""
    before, since = record.get("summary", {}), record.get("rows_learned", 0)
    return [
        {"row": progress.rows, "kind": kind, "text": f"{more:,} since row {since:,}"}
        for kind in ("drift", "swap")
        if (more := progress.summary.get(f"{kind}s", 0) - before.get(f"{kind}s", 0)) > 0
    ]


def newest_version(model: StoredModel) -> int:
    """The newest snapshot's version, which is 0 until a row has been learned."""
    record = model.record(TRAINING)
    return record["version"] if record.get("snapshots") else 0


def newest_snapshot(model: StoredModel) -> tuple[int, Predictor]:
    def read(record: dict[str, Any]) -> tuple[int, Any]:
        if not (snapshots := record.get("snapshots")):
            raise StormtreeError(f"model {model.name} has not learned any row yet")
        return snapshots[-1]["version"], Chunks(model, TRAINING).read(snapshots[-1]["chunk"])

    version, parts = read_committed(model, TRAINING, read)
    return version, open_snapshot(model, version, parts)


def open_snapshot(model: StoredModel, version: int, parts: Any) -> Predictor:
    from stormtree.trees.predictor import Predictor  # Spouts use this module without numba.

    with refusing_damage(f"version {version} of model {model.name}"):
        return Predictor.from_parts(parts)
