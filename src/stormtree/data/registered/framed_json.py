"""JSON in a registry's framing. It is read as any JSON is, and its schema only declares columns."""

import codecs
import json
from collections.abc import Collection
from typing import Any

import numpy as np

from stormtree.data import records
from stormtree.data.columns import Problems
from stormtree.data.messages import Part, read_text
from stormtree.data.records import MAX_NESTING
from stormtree.data.schema import CATEGORICAL, DATE, NUMERIC, TEXT, Schema

from .contract import LIST, OBJECT, Declared, Format, Source, dotted

_TYPES = {"number": NUMERIC, "integer": NUMERIC, "boolean": CATEGORICAL, "array": LIST}


class FramedJson(Format):
    is_verbatim = False

    def __init__(self, source: Source) -> None:
        self._root = json.loads(source.text)
        self._documents = {name: json.loads(text) for name, text in source.references.items()}

    def read(self, text: bytes, spans: np.ndarray, schema: Schema) -> tuple[list[Part], Problems]:
        problems: Problems = {}
        return list(
            read_text(text, spans, np.arange(len(spans)), schema, "json", problems)
        ), problems

    def as_json(self, body: bytes, numeric: Collection[str]) -> bytes:
        try:
            (value,) = records.loads(b"[%b]" % body)  # In a list, a long integer stays exact.
            return records.dumps(value)
        except ValueError, RecursionError:
            records.from_json(body)  # This names the fault, or takes what is nearly JSON.
            return body.removeprefix(codecs.BOM_UTF8).replace(b"\n", b" ")

    def columns(self, body: bytes) -> Declared:
        return self._columns(self._root, self._root, "", ())

    def _columns(self, node: Any, document: Any, name: str, within: tuple[int, ...]) -> Declared:
        """An object that holds itself is followed once."""
        if not isinstance(node, dict) or id(node) in within or len(within) > 2 * MAX_NESTING:
            return
        within = *within, id(node)
        if "$ref" in node:
            other, _, pointer = node["$ref"].partition("#")
            target = holder = self._documents.get(other) if other else document
            for step in pointer.split("/")[1:]:
                target = target.get(step) if isinstance(target, dict) else None
            yield from self._columns(target, holder, name, within)
        for branch in (*node.get("oneOf", ()), *node.get("anyOf", ()), *node.get("allOf", ())):
            yield from self._columns(branch, document, name, within)
        kinds = node.get("type", [])
        kinds = kinds if isinstance(kinds, list) else [kinds]
        if "enum" in node:
            yield name, CATEGORICAL
            return
        for kind in kinds:
            if kind == "string":
                yield name, DATE if node.get("format") in ("date", "date-time") else TEXT
            elif kind in _TYPES:
                yield name, _TYPES[kind]
        if "object" in kinds and ("null" in kinds or "properties" not in node):
            yield name, OBJECT
        for field, inner in node.get("properties", {}).items():
            yield from self._columns(inner, document, dotted(name, field), within)
