"""A batch of training messages as typed rows, on its way to the task that learns them."""

from typing import Any

import numpy as np

from stormtree.data.messages import parse
from stormtree.data.rows import Rows
from stormtree.kafka.joined import is_new, take_numbers
from stormtree.redis.models import StoredModel


def typed_batch(model: StoredModel, origin: Any, messages: list[Any]) -> dict[str, Any]:
    # The user's own topic may have other readers too, so a row without a label is no error there.
    own = origin[0] == model.joined_topic
    numbers = take_numbers(messages) if own else []
    parsed = parse(messages, model.schema, model.form, training=True, need_label=own)
    rows = list(vars(parsed.rows).values())
    return vars(parsed) | {"origin": origin, "rows": rows, "numbers": numbers}


def without_repeats(batch: dict[str, Any], seen: dict[str, Any]) -> tuple[Rows, np.ndarray, list]:
    """The rows, their places and the rejections, less the joined rows that were `seen` before."""
    rows, places, rejections = Rows(*batch["rows"]), batch["places"], batch["rejections"]
    numbers = batch.get("numbers", ())
    repeats = [message for message, series, number in numbers if not is_new(seen, series, number)]
    if not repeats:
        return rows, places, rejections
    fresh = ~np.isin(places[:, 0], repeats)
    return rows.select(fresh), places[fresh], [r for r in rejections if r[0] not in repeats]
