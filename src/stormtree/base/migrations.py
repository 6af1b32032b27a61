"""Brings whatever an earlier release stored to today's format. No other module knows the old ones.

Format 1 had only P-HT, no dates, late labels, served scores or rules in SQL tables, and did not
normalise categories. Format 2 left those gaps in the models that it took over, and had other names
for some parts and fields. Both took weights at their given scale. tests/formats has samples.
"""

import unicodedata
from collections.abc import Callable, Mapping
from compression import zstd
from typing import Any

import numpy as np

from .errors import StormtreeError

FORMAT = 3

_FOREST_PARTS = {"stand": "ensemble", "memory": "history", "order": "request"}
_FIELDS = {
    "lane": "role", "rival": "challenger", "joint": "multiway", "spare": "padding",
    "calm_since": "concept_start", "favour": "bias", "reviewed": "weight",
}  # fmt: skip


def upgrade_parts(parts: Any, version: int) -> Any:
    """Upgrade the content of a model file, or a chunk of a checkpoint or snapshot."""
    if version == FORMAT or not isinstance(parts, dict):
        return parts
    if "trainer" in parts:
        parts = parts | {"trainer": upgrade_parts(parts["trainer"], version)}
        tree = parts["trainer"]["arrays"]
        counts = [tree["counts"], tree["priors"], *(each["counts"] for each in parts["attributes"])]
        _rescale_weights(tree["clock"], *counts, *(rows[2] for rows in parts["segments"]))
        return parts
    if "codebook" not in parts:
        return parts
    parts = _with_new_fields(parts) | {"codebook": upgrade_codebook(parts["codebook"])}
    if "stand" in parts:
        _rescale_weights(parts["memory"][0], parts["buffer"][1]["weight"])
        return {_FOREST_PARTS.get(name, name): part for name, part in parts.items()}
    arrays = parts["arrays"]
    if "nodes" not in arrays:  # It is a finished tree, not a P-HT that goes on learning.
        return parts | {"arrays": {"roots": np.zeros(1, np.int32), "votes": np.ones(1)} | arrays}
    return {"events": []} | parts


def upgrade_codebook(codebook: dict[str, Any]) -> dict[str, Any]:
    categories = list(map(_normalised, codebook["categories"]))
    return codebook | {"schema": _upgrade_schema(codebook["schema"]), "categories": categories}


def upgrade_definition(definition: dict[str, Any]) -> dict[str, Any]:
    """Upgrade the value of a model's own Redis key."""
    schema = _upgrade_schema(definition["schema"])
    return {"learner": "pht", "serving": {}} | definition | {"schema": schema}


def upgrade_topics(version: int, create_joined_topic: Callable[[], Any]) -> None:
    """A model that began in format 1 may lack the topic for rows that have met their labels."""
    if version < FORMAT:
        create_joined_topic()


def upgrade_served_scores(trend: Any, totals: Mapping[str, int]) -> None:
    """Format 1 kept only totals of scored rows and hits. Add those that the `Trend` lacks.

    Their order is unknown, so they count towards the mean but not towards the recent accuracy.
    """
    if "hits" in totals and totals["rows_scored"] > trend.rows:
        trend.rows = totals["rows_scored"]
        trend.add(np.zeros(0))  # This makes room for the new number of rows.
        trend.sums[0] += totals["hits"] - trend.sums.sum()


def upgrade_waiting(segment: list[Any]) -> list[Any]:
    """Format 2 has a list of entries, of which a label starts with = and a joined one is empty."""
    if len(segment) > 4:
        return segment
    ids, entries, times, joined = segment
    kinds = bytes(2 if entry.startswith(b"=") else bool(entry) for entry in entries)
    text, sizes = _as_columns([entry.removeprefix(b"=") for entry in entries])
    ids, joined = (_as_columns(list(map(str.encode, keys))) for keys in (ids, joined))
    return [ids, kinds, sizes, zstd.compress(text, 1), np.frombuffer(times), joined]


def _as_columns(items: list[bytes]) -> tuple[bytes, np.ndarray]:
    return b"\n".join([*items, b""]), np.array(list(map(len, items)), np.int32)


def upgrade_table(engine: Any, table: Any) -> None:
    """Add the column for rules to an SQL table of answers."""
    import sqlalchemy as sql

    if "rule" in {column["name"] for column in sql.inspect(engine).get_columns(table.name)}:
        return
    column = sql.schema.CreateColumn(table.c.rule).compile(engine)
    statement = f"ALTER TABLE {engine.dialect.identifier_preparer.format_table(table)} ADD {column}"
    try:
        with engine.begin() as connection:
            connection.exec_driver_sql(statement)
    except sql.exc.DatabaseError as error:
        raise StormtreeError(f"the table of answers needs `{statement}`: {error.orig}") from error


def _rescale_weights(clock: np.ndarray, *weights: np.ndarray) -> None:
    """Rows now come with weights near 1, so bring the stored ones there too. Answers stay."""
    if 0 < (mean := clock["mean_weight"][0]) < np.inf and not 0.25 <= mean <= 4:
        for array in (clock["mean_weight"], *weights):
            array *= 2.0 ** -np.rint(np.log2(mean))


def _with_new_fields(value: Any) -> Any:
    """Rename the fields of every record array in a nested value."""
    if isinstance(value, dict):
        return {key: _with_new_fields(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_with_new_fields, value))
    if isinstance(value, np.ndarray) and value.dtype.names:
        return value.view([(_FIELDS.get(name, name), *rest) for name, *rest in value.dtype.descr])
    return value


def _upgrade_schema(schema: dict[str, Any]) -> dict[str, Any]:
    return {"regression": False, "dates": {}} | schema


def _normalised(texts: list[str]) -> list[str]:
    """Respell a column's categories as rows now spell them. Each keeps its code.

    If the new spelling already has a code, rows go there, and the old category gets a suffix.
    """
    taken, spellings = set(texts), []
    for code, text in enumerate(texts):
        normal = unicodedata.normalize("NFC", text).replace("\xa0", " ")
        if normal != text and normal in taken:
            normal = f"{normal} (spelling {code})"
        taken.add(normal)
        spellings.append(normal)
    return spellings
