"""Avro. The kernel checks every message and reads most. fastavro reads the unusual ones.

fastavro alone takes ten times as long, and a damaged message can exhaust its stack or memory.
"""

import io
from collections.abc import Collection
from functools import lru_cache
from typing import Any

import fastavro
import numpy as np
import pyarrow as pa

from stormtree.base import folders
from stormtree.data import dates, records
from stormtree.data.columns import Problems
from stormtree.data.json_tokens import gather
from stormtree.data.messages import Part
from stormtree.data.records import BadRecord
from stormtree.data.schema import Schema

from . import avro_kernel as kernel
from .avro_program import Program
from .avro_schema import TIMES, AvroSchema, logical_value
from .contract import AVRO, TOO_MANY_ITEMS, Declared, Format, Source
from .values import plain, read_each

_DAMAGE = {
    kernel.TOO_SHORT: "it ends before its last field",
    kernel.TOO_LONG: "it goes on after its last field",
    kernel.OUT_OF_RANGE: "a union, an enum or a boolean has a value that its type lacks",
    kernel.NOT_TEXT: "a string is not valid UTF-8",
    kernel.TOO_DEEP: f"it is nested more than {kernel.MAX_DEPTH} deep",
    kernel.TOO_MANY: TOO_MANY_ITEMS,
}
_IN_A_MILLISECOND = {"ms": 1, "us": 1_000, "ns": 1_000_000}
_DAY = 86_400_000


class Avro(Format):
    def __init__(self, source: Source) -> None:
        self._avro = AvroSchema(source)
        checker, self._span = Program(self._avro), np.zeros((1, 2), np.int32)
        self._checking = checker.code, checker.keys, *_room(0, 1)
        self._program = lru_cache(4)(lambda schema: Program(self._avro, schema))

    def read(self, text: bytes, spans: np.ndarray, schema: Schema) -> tuple[list[Part], Problems]:
        program, letters = self._program(schema), np.frombuffer(text, np.uint8)
        stack, words, present, results = _room(len(program.slots), len(spans))
        kernel.scan(letters, spans, program.code, program.keys, stack, words, present, results)
        outcomes, unknown = results.T
        for node, counts in zip(program.slots.values(), words, strict=True):
            if node.get("meaning") in TIMES:
                is_date = _to_milliseconds(counts, TIMES[node["meaning"]][0])
                outcomes[~is_date & (outcomes == kernel.READ)] = kernel.IS_UNUSUAL
        lines = np.flatnonzero(outcomes == kernel.READ)
        if len(lines) < len(spans):
            words, present = words.take(lines, axis=1), present.take(lines, axis=1)
        table = {
            name: _column(node, letters, words[slot], present[slot])
            for slot, (name, node) in enumerate(program.slots.items())
        }
        parts = [Part(lines, table, int(unknown[lines].sum()))]
        damaged = np.flatnonzero(outcomes > kernel.IS_UNUSUAL).tolist()
        problems = {line: _damage(outcomes[line]) for line in damaged}
        if len(unusual := np.flatnonzero(outcomes == kernel.IS_UNUSUAL)):
            part, more = read_each(self._decode, text, spans, unusual, schema)
            return [*parts, part], problems | more
        return parts, problems

    def as_json(self, body: bytes, numeric: Collection[str]) -> bytes:
        self._span[0, 1] = len(body)
        kernel.scan(np.frombuffer(body, np.uint8), self._span, *self._checking)
        if outcome := self._checking[-1].item(0):
            raise BadRecord(_damage(outcome))
        return records.dumps(plain(self._decode(body), numeric))

    def columns(self, body: bytes) -> Declared:
        return self._avro.columns(self._avro.root)

    def _decode(self, body: bytes) -> Any:
        message: Any = fastavro.schemaless_reader(io.BytesIO(body), self._avro.wrapped, None)
        return message["value"]


def warm_up() -> None:
    with folders.compiling("avro"):
        Avro(Source(AVRO, '"null"')).as_json(b"", ())


def _damage(outcome: int) -> str:
    return f"damaged Avro: {_DAMAGE[outcome]}"


def _room(slots: int, rows: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The arrays that the kernel writes to."""
    words, present = np.zeros((slots, rows), np.int64), np.zeros((slots, rows), bool)
    return np.empty(kernel.MAX_DEPTH, np.int64), words, present, np.empty((rows, 2), np.int32)


def _to_milliseconds(counts: np.ndarray, unit: str) -> np.ndarray:
    """Convert in place, and mark the times that lie in the years that a date may have."""
    if unit == "D":
        counts[:] = counts.clip(-(2**31), 2**31) * _DAY
    else:
        is_least = counts == -(2**63)
        counts //= _IN_A_MILLISECOND[unit]
        counts[is_least] = -(2**63)
    return (counts >= dates.FIRST) & (counts <= dates.LAST)


def _column(
    node: dict[str, Any], letters: np.ndarray, words: np.ndarray, present: np.ndarray
) -> Any:
    def array(kind: pa.DataType, *buffers: np.ndarray) -> pa.Array:
        valid = None if present.all() else pa.py_buffer(np.packbits(present, bitorder="little"))
        return pa.Array.from_buffers(kind, len(words), [valid, *map(pa.py_buffer, buffers)])

    kind, meaning = node["type"], node.get("meaning")
    if meaning in TIMES:
        return array(pa.timestamp("ms"), words)
    if meaning == "decimal" and node["decimals"]:
        return array(pa.float64(), words / float(10 ** node["decimals"]))
    if meaning == "decimal" or kind in ("int", "long"):
        return array(pa.int64(), words)
    if kind in ("float", "double"):
        present = present & ~np.isnan(words.view(np.float64))
        return array(pa.float64(), words)
    if kind == "boolean":
        return array(pa.bool_(), np.packbits(words, bitorder="little"))
    if kind == "enum":
        return pa.array(node["symbols"], pa.string()).take(array(pa.int64(), words))
    texts = array(pa.binary(), *gather(letters, words.view(np.int32).reshape(-1, 2)))
    if kind == "string":
        return texts.view(pa.string())
    if meaning:
        return [cell and logical_value(cell, node) for cell in texts.to_pylist()]
    return [None if cell is None else cell.hex() for cell in texts.to_pylist()]
