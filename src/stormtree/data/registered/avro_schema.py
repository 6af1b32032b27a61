"""An Avro schema, parsed by fastavro, and what its types mean as columns."""

import json
import uuid
from typing import Any, cast

import fastavro

from stormtree.data.records import MAX_NESTING
from stormtree.data.schema import CATEGORICAL, DATE, NUMERIC, TEXT

from .contract import LIST, OBJECT, Declared, Source, dotted
from .values import MAX_SCALE, Time, decimal

_NUMBERS = ("int", "long", "float", "double")
_PRIMITIVES = ("null", "boolean", "bytes", "string", *_NUMBERS)
_UNITS = {"millis": "ms", "micros": "us", "nanos": "ns"}
# For each logical type of a time: its unit, and whether it is in UTC
TIMES = {"date": ("D", False)} | {
    f"{start}timestamp-{name}": (unit, not start)
    for start in ("", "local-")
    for name, unit in _UNITS.items()
}
# fastavro's own logical types refuse times past the year 9999, even in a field that nobody reads.
_OURS = "stormtree"


class AvroSchema:
    def __init__(self, source: Source) -> None:
        self._named: dict[str, Any] = {}
        for text in dict.fromkeys(source.references.values()):
            fastavro.parse_schema(_essentials(json.loads(text)), self._named)
        # fastavro keeps the named types only with a record, and a schema may be a union or a name.
        field = {"name": "value", "type": _essentials(json.loads(source.text))}
        outer = {"type": "record", "name": "_message", "fields": [field]}
        self.wrapped = cast(dict[str, Any], fastavro.parse_schema(outer, self._named))
        self.root = self.wrapped["fields"][0]["type"]

    def resolved(self, node: Any) -> dict[str, Any]:
        """Any type as a dict. A union has `branches`."""
        if isinstance(node, list):
            return {"type": "union", "branches": node}
        if isinstance(node, str):
            return {"type": node} if node in _PRIMITIVES else self._named[node]
        return node

    def columns(self, node: Any, name: str = "", within: tuple[str, ...] = ()) -> Declared:
        """A record that holds itself is followed once."""
        node = self.resolved(node)
        if node["type"] == "union":
            branches = list(map(self.resolved, node["branches"]))
            kinds = {branch["type"] for branch in branches}
            if "null" in kinds and kinds & {"record", "map"}:
                yield name, OBJECT
            for branch in branches:
                yield from self.columns(branch, name, within)
        elif node["type"] == "record":
            if node["name"] not in within and len(within) < MAX_NESTING:
                for field in node["fields"]:
                    inner = dotted(name, field["name"])
                    yield from self.columns(field["type"], inner, (*within, node["name"]))
        elif node["type"] not in ("null", "map"):
            yield name, _column_type(node)


def logical_value(value: Any, node: Any, _: Any = None) -> Any:
    if node["meaning"] == "decimal":
        return decimal(value, node["decimals"])
    return (
        str(uuid.UUID(bytes=value))
        if node["meaning"] == "uuid"
        else Time(value, *TIMES[node["meaning"]])
    )


for _kind in ("int", "long", "bytes", "fixed"):
    fastavro.read.LOGICAL_READERS[f"{_kind}-{_OURS}"] = logical_value


def _column_type(node: dict[str, Any]) -> str:
    if node.get("meaning") in TIMES:
        return DATE
    if node["type"] in _NUMBERS or node.get("meaning") == "decimal":
        return NUMERIC
    return {"string": TEXT, "array": LIST}.get(node["type"], CATEGORICAL)


def _essentials(node: Any) -> Any:
    """Only what reading needs. Registries hold schemas with defaults that fastavro would refuse."""
    if not isinstance(node, dict):
        return list(map(_essentials, node)) if isinstance(node, list) else node
    if (kind := node["type"]) not in (*_PRIMITIVES, "record", "enum", "fixed", "array", "map"):
        return _essentials(node | {"type": "record"} if kind == "error" else kind)
    kept = {key: node[key] for key in ("type", "name", "namespace", "symbols") if key in node}
    kept |= {key: _essentials(node[key]) for key in ("items", "values") if key in node}
    if kind == "record":
        kept["fields"] = [
            {"name": str(f["name"]), "type": _essentials(f["type"])} for f in node["fields"]
        ]
    if kind == "fixed":
        if not 0 <= (size := int(node["size"])) < 2**31:
            raise ValueError(f"a fixed type has the size {size}")
        kept["size"] = size
    return kept | _meaning(node)


def _meaning(node: dict[str, Any]) -> dict[str, Any]:
    """As the specification asks, a logical type that is unknown or does not fit is ignored."""
    kind, logical, scale = node["type"], str(node.get("logicalType")), node.get("scale", 0)
    if logical == "decimal":
        fits = kind in ("bytes", "fixed") and type(scale) is int and 0 <= scale <= MAX_SCALE
    elif logical == "uuid":
        fits = kind == "fixed" and node["size"] == 16
    else:
        fits = logical in TIMES and kind == ("int" if logical == "date" else "long")
    return {"logicalType": _OURS, "meaning": logical, "decimals": scale} if fits else {}
