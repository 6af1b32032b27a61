"""A batch of training messages as typed rows, on its way to the task that learns them."""

from typing import Any

import numpy as np

from stormtree.data.message_columns import Messages
from stormtree.data.messages import parse
from stormtree.data.rejections import quoted
from stormtree.data.rows import Rows
from stormtree.jobs.codecs import decoder_of
from stormtree.kafka.batches import Origin
from stormtree.kafka.joined import is_new, take_numbers
from stormtree.redis.models import StoredModel


def typed_batch(model: StoredModel, origin: Origin, messages: Messages) -> dict[str, Any]:
    # The user's own topic may have other readers too, so a row without a label is no error there.
    own, decoder = origin.topic == model.joined_topic, decoder_of(model)
    messages, numbers = take_numbers(messages) if own else (messages, [])
    parsed = parse(messages, model.schema, model.form, True, need_label=own, decoder=decoder)
    return {
        "origin": origin,
        "rows": list(vars(parsed.rows).values()),
        "places": parsed.places,
        "rejections": quoted(parsed.rejections, messages, parsed.lines, decoder),
        "unknown_fields": parsed.unknown_fields,
        "tombstones": parsed.tombstones,
        "numbers": numbers,
    }


def without_repeats(batch: dict[str, Any], seen: dict[str, Any]) -> tuple[Rows, np.ndarray, list]:
    """The rows, their places and the rejections, less the joined rows that were `seen` before."""
    rows, places, rejections = Rows(*batch["rows"]), batch["places"], batch["rejections"]
    numbers = batch.get("numbers", ())
    repeats = [message for message, series, number in numbers if not is_new(seen, series, number)]
    if not repeats:
        return rows, places, rejections
    fresh = ~np.isin(places[:, 0], repeats)
    return rows.select(fresh), places[fresh], [r for r in rejections if r[0] not in repeats]
