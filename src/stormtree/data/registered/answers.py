"""Answers as registered Avro. Each has the fields and the values of the answer in JSON."""

import io
import re
from contextlib import suppress
from itertools import groupby
from operator import itemgetter
from typing import Any

import fastavro
import numpy as np
import orjson
import pyarrow as pa

from stormtree.data import json_text, records
from stormtree.data.json_text import Piece
from stormtree.data.message_columns import slices

_CELL = ["null", "string", "long", "double", "boolean"]


def answer_schema(id_name: str, regression: bool) -> dict[str, Any]:
    """A class or an id keeps the type that it came with, so those fields are unions."""
    types = {
        _avro_name(id_name): _CELL,
        "prediction": ["null", "double"] if regression else _CELL,
        "probabilities": ["null", {"type": "map", "values": "double"}],
        "version": ["null", "long"],
        "rule": ["null", "string"],
        "origin": ["null", "string"],
    }
    fields = [{"name": name, "type": kind, "default": None} for name, kind in types.items()]
    return {"type": "record", "name": "Answer", "namespace": "stormtree", "fields": fields}


class AnswerEncoder:
    """Writes a column at a time. Row by row, fastavro would take longer than all the rest."""

    def __init__(self, id_name: str, regression: bool) -> None:
        self.schema = answer_schema(id_name, regression)
        self._unions = {field["name"]: field["type"] for field in self.schema["fields"][1:]}
        self._id_name, self._unions = id_name, {id_name: _CELL} | self._unions

    def encode(self, header: bytes, lines: list[bytes]) -> list[bytes]:
        messages: list[bytes] = []
        for classes, alike in groupby(self._parsed(b"[%b]" % b",".join(lines)), _classes):
            answers, pieces = list(alike), list[Piece]([header])
            for name, column in records.to_columns(answers, self._unions).items():
                is_map = name == "probabilities" and classes is not None
                pieces += (
                    _map(classes or (), column) if is_map else _cells(column, self._unions[name])
                )
            text, ends = json_text.lines(pieces, len(answers))
            messages += slices(text, np.column_stack([np.append(0, ends[:-1]), ends - 1]))
        return messages

    def _parsed(self, text: bytes) -> list[dict[str, Any]]:
        """`records.loads` is slow on probabilities, and only an id can be a long integer."""
        answers = orjson.loads(text)
        ids = map(itemgetter(self._id_name), answers)
        return records.loads(text) if float in map(type, ids) else answers


def _classes(answer: dict[str, Any]) -> tuple[str, ...] | None:
    return tuple(answer["probabilities"]) if "probabilities" in answer else None


def _map(keys: tuple[str, ...], column: list[dict[str, float]]) -> list[Piece]:
    """The union's second branch, one block of entries, and the empty block that ends a map."""
    pieces: list[Piece] = [b"\2", _written("long", len(keys)) if keys else b""]
    for key, values in records.to_columns(column, keys).items():
        pieces += _written("string", key), _doubles(values)
    return [*pieces, b"\0"]


def _cells(cells: list[Any], union: list[str]) -> list[Piece]:
    kinds = set(map(type, cells))
    if kinds == {str}:
        texts = list(map(str.encode, cells))
        sizes = np.fromiter(map(len, texts), np.int64, len(texts))
        return [_written("long", union.index("string")), _longs(sizes), json_text.texts(texts)]
    if kinds == {float}:
        return [_written("long", union.index("double")), _doubles(cells)]
    if kinds == {int} and "long" in union:
        with suppress(OverflowError):
            return [_written("long", union.index("long")), _longs(np.array(cells, np.int64))]
    if kinds <= {bool, type(None)}:
        known = {cell: _written(union, cell) for cell in set(cells)}
        return (
            [*known.values()]
            if len(known) == 1
            else [json_text.texts([*map(known.__getitem__, cells)])]
        )
    exact = (str(c) if type(c) is int and not -(2**63) <= c < 2**63 else c for c in cells)
    return [json_text.texts([_written(union, cell) for cell in exact])]


def _longs(numbers: np.ndarray) -> pa.Array:
    """Zigzag numbers, seven bits to a byte. A byte's top bit says that another follows."""
    zigzag = (numbers << 1 ^ numbers >> 63).view(np.uint64)
    rest = zigzag[:, None] >> np.arange(0, int(zigzag.max()).bit_length() or 1, 7, dtype=np.uint64)
    is_used = (rest > 0) | (np.arange(rest.shape[1]) == 0)
    letters = (rest & 127).astype(np.uint8) | (rest > 127).view(np.uint8) << 7
    return _array(letters[is_used].tobytes(), is_used.sum(axis=1).cumsum())


def _doubles(numbers: list[Any]) -> pa.Array:
    return _array(np.array(numbers, "<f8").tobytes(), np.arange(1, len(numbers) + 1) * 8)


def _array(letters: bytes, ends: np.ndarray) -> pa.Array:
    buffers = [None, pa.py_buffer(np.append(0, ends)), pa.py_buffer(letters)]
    return pa.Array.from_buffers(pa.large_binary(), len(ends), buffers)


def _written(kind: Any, value: Any) -> bytes:
    fastavro.schemaless_writer(body := io.BytesIO(), kind, value)
    return body.getvalue()


def _avro_name(name: str) -> str:
    return re.sub(r"\W|^(?=\d)", "_", name, flags=re.ASCII)
