"""Compiles an Avro schema into a program for `avro_kernel`, which reads one model's columns."""

from typing import Any

import numpy as np

from stormtree.data.records import BadRecord
from stormtree.data.schema import DATE_ORDERS, Schema

from . import avro_kernel as op
from .avro_schema import TIMES, AvroSchema
from .contract import dotted
from .values import numeric_columns

_READS = {
    "int": op.LONG, "long": op.LONG, "double": op.DOUBLE, "float": op.FLOAT, "null": op.NULL,
    "boolean": op.BOOLEAN, "enum": op.ENUM, "string": op.STRING, "bytes": op.BYTES,
    "fixed": op.BYTES,
}  # fmt: skip
_MAX_INSTRUCTIONS = 500_000
_MAX_KEYS = 128  # The kernel compares a map's key with each that it looks for.
_EXACT_POWERS = 22  # A float holds the powers of ten up to this one.
# What stands for the name of a value that is only passed over: its fields count as unknown, or not
_UNKNOWN, _UNCOUNTED = 1, 0

type Name = str | int


class Program:
    """Without a model's schema, the program only checks messages.

    `slots` has the Avro type of each column that the kernel takes out, in the order of its slots.
    """

    def __init__(self, avro: AvroSchema, schema: Schema | None = None) -> None:
        self._avro, self._schema = avro, schema or Schema((), (), "", "")
        known = self._schema.known
        parents = {name[:at] for name in known for at, sign in enumerate(name) if sign == "."}
        self._followed = known | parents
        self._code: list[list[int]] = []
        self._keys = bytearray()
        self._calls: list[tuple[int, str, int]] = []
        self._slot_of: dict[str, int] = {}
        self.slots: dict[str, dict[str, Any]] = {}
        self._value(avro.root, "" if schema else _UNCOUNTED)
        self._emit(op.RETURN)
        self._link()
        self.code, self.keys = np.array(self._code, np.int32), np.array(self._keys, np.uint8)

    def _emit(self, operation: int, argument: int = 0, slot: int = -1, unknown: int = 0) -> int:
        if len(self._code) == _MAX_INSTRUCTIONS:
            raise BadRecord("its schema has too many fields")
        self._code.append([operation, argument, slot, unknown])
        return len(self._code) - 1

    def _land(self, *jumps: int) -> None:
        for jump in jumps:
            self._code[jump][1] = len(self._code)

    def _link(self) -> None:
        """Each record that is passed over is compiled once, so it may hold itself."""
        starts: dict[tuple[str, int], int] = {}
        for call, record, name in self._calls:  # The list grows meanwhile.
            if (record, name) not in starts:
                starts[record, name] = len(self._code)
                for field in self._avro.resolved(record)["fields"]:
                    self._value(field["type"], name)
                self._emit(op.RETURN)
            self._code[call][1] = starts[record, name]

    def _value(self, node: Any, name: Name) -> None:
        node, schema = self._avro.resolved(node), self._schema
        kind = node["type"]
        if kind == "union":
            return self._union(node["branches"], name)
        if isinstance(name, str) and name and name not in self._followed:
            name = _UNKNOWN
        has_fields, is_wanted = kind in ("record", "map"), name in schema.used or name == schema.id
        if (name == "" and not has_fields) or (name and is_wanted and kind not in _READS):
            self._emit(op.UNUSUAL)
            name, is_wanted = _UNCOUNTED, False
        unknown = name not in schema.known if isinstance(name, str) else name
        if kind == "record" and isinstance(name, str):
            for field in node["fields"]:
                self._value(field["type"], dotted(name, field["name"]))
        elif kind == "record":
            self._calls.append((self._emit(op.CALL), node["name"], int(name)))
        elif kind == "map":
            self._map(node["values"], name)
        elif kind == "array":
            self._emit(op.ITEMS, unknown=unknown)
            loop = self._emit(op.NEXT)
            self._value(node["items"], _UNCOUNTED)
            self._emit(op.JUMP, loop)
            self._land(loop)
        else:
            slot = self._slot(node, str(name)) if is_wanted and kind != "null" else -1
            operation = (
                op.DECIMAL if slot >= 0 and node.get("meaning") == "decimal" else _READS[kind]
            )
            size = len(node["symbols"]) if kind == "enum" else node.get("size", -1)
            self._emit(operation, size, slot, unknown)

    def _union(self, branches: list[Any], name: Name) -> None:
        self._emit(op.UNION, len(branches))
        jumps, exits = [self._emit(op.JUMP) for _ in branches], []
        for jump, branch in zip(jumps, branches, strict=True):
            exits += [self._emit(op.JUMP)] if jump > jumps[0] else []
            self._land(jump)
            self._value(branch, name)
        self._land(*exits)

    def _map(self, values: Any, name: Name) -> None:
        """A map is an object, as in JSON, so each of its keys may be a column."""
        start = dotted(name, "") if isinstance(name, str) else None
        inner = sorted(n for n in self._followed if start is not None and n and n.startswith(start))
        if len(inner) > _MAX_KEYS:
            self._emit(op.UNUSUAL)
            inner = []
        self._emit(op.ITEMS)
        loop = self._emit(op.NEXT)
        self._emit(op.KEY, len(inner))
        rows = []
        for column in inner:
            first = len(self._keys)
            self._keys += column.removeprefix(start or "").encode()
            rows.append(self._emit(first, len(self._keys)))
        self._value(values, _UNKNOWN if isinstance(name, str) else name)
        self._emit(op.JUMP, loop)
        for row, column in zip(rows, inner, strict=True):
            self._code[row][2] = len(self._code)
            self._value(values, column)
            self._emit(op.JUMP, loop)
        self._land(loop)

    def _slot(self, node: dict[str, Any], name: str) -> int:
        """A slot holds one type. A message that gives the column another is unusual."""
        schema, fits = self._schema, node.get("decimals", 0) in range(_EXACT_POWERS + 1)
        if node.get("meaning") in TIMES:
            if name in numeric_columns(schema):
                node = {"type": "long"}
            else:
                fits = schema.inputs.get(name) in DATE_ORDERS
        if fits and self.slots.setdefault(name, node) == node:
            return self._slot_of.setdefault(name, len(self._slot_of))
        self._emit(op.UNUSUAL)
        return -1
