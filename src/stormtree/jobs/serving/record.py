"""Reading what the classify topology has committed. `evaluation` writes it."""

from collections.abc import Mapping
from typing import Any

from stormtree.base.migrations import upgrade_served_scores
from stormtree.redis.chunks import Chunks
from stormtree.redis.models import SERVING, StoredModel
from stormtree.trees.scoreboard import Scoreboard

# The counts of the join, under `labels`
COUNTS = (
    "rows_joined", "rows_waiting", "labels_waiting", "rows_expired", "labels_expired",
    "rows_repeated", "labels_repeated",
)  # fmt: skip


def chunks_in(record: Mapping[str, Any]) -> list[str]:
    single = [record[part] for part in ("scores", "journal", "joined") if part in record]
    return single + [chunk for chunk, _ in record.get("waiting", [])]


def read_scoreboard(model: StoredModel, record: Mapping[str, Any]) -> Scoreboard:
    parts = Chunks(model, SERVING).read(record["scores"]) if "scores" in record else None
    scoreboard = Scoreboard(model.schema, parts)
    upgrade_served_scores(scoreboard.scores.trend, record.get("totals", {}))
    return scoreboard


def joined_messages(model: StoredModel, record: Mapping[str, Any]) -> list[bytes]:
    """The joined rows that must be sent to the trainer after this commit."""
    return Chunks(model, SERVING).read(record["joined"]) if "joined" in record else []
