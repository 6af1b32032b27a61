"""Answers as registered Avro. Each has the fields and the values of the answer in JSON."""

import io
import re
from contextlib import suppress
from typing import Any

import fastavro
import numpy as np
import pyarrow as pa

from stormtree.data import json_text, records
from stormtree.data.json_layouts import layout_of
from stormtree.data.json_text import Piece, binary_array
from stormtree.data.json_tokens import gather, match
from stormtree.data.message_columns import ByteStrings, slices
from stormtree.data.schema import Schema

_NO_COLUMNS = Schema((), (), "", "")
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
    """Writes a column at a time, since fastavro alone would take longer than all of serving."""

    def __init__(self, id_name: str, regression: bool) -> None:
        self.schema = answer_schema(id_name, regression)
        others = {field["name"]: field["type"] for field in self.schema["fields"][1:]}
        self._unions = {id_name: _CELL} | others

    def encode(self, header: bytes, lines: list[bytes]) -> list[bytes]:
        is_alike, found = np.zeros(len(lines), bool), list[bytes]()
        with suppress(pa.ArrowInvalid):  # A probability may be null.
            is_alike, found = self._alike(header, lines) if lines else (is_alike, found)
        if is_alike.all():
            return found
        coming, pairs = iter(found), zip(lines, is_alike, strict=True)
        return [next(coming) if done else header + self._one(line) for line, done in pairs]

    def _one(self, line: bytes) -> bytes:
        answer = records.loads(line)
        for key, share in answer.get("probabilities", {}).items():
            answer["probabilities"][key] = np.nan if share is None else share
        return b"".join(_written(kind, answer.get(name)) for name, kind in self._unions.items())

    def _alike(self, header: bytes, lines: list[bytes]) -> tuple[np.ndarray, list[bytes]]:
        """Mark the lines that have the first one's fields, and make their messages."""
        is_alike, text = np.zeros(len(lines), bool), ByteStrings.of(lines)
        if (layout := layout_of(lines[0], _NO_COLUMNS)) is None:
            return is_alike, []
        letters, shape = np.frombuffer(text.data, np.uint8), (len(layout.cuts) - 2, len(lines))
        spans = np.empty((*shape, 2), np.int32)
        match(letters, text.spans(), layout.template, layout.cuts, is_alike, spans, np.empty(shape))
        columns, pieces = iter(spans.compress(is_alike, axis=1)), dict[str, list[Piece]]()
        for name, value in records.loads(lines[0]).items():
            if type(value) is dict:  # The union's second branch is a block, and then an empty one.
                pieces[name] = [b"\2", _written("long", len(value)) if value else b""]
                for key in value:
                    pieces[name] += (
                        _written("string", key),
                        _doubles(_texts(letters, next(columns))),
                    )
                pieces[name].append(b"\0")
            else:
                pieces[name] = _cells(letters, next(columns), self._unions[name])
        fields = (piece for name in self._unions for piece in pieces.get(name, [b"\0"]))
        joined, ends = json_text.lines([header, *fields], int(is_alike.sum()))
        return is_alike, list(slices(joined, np.column_stack([np.append(0, ends[:-1]), ends - 1])))


def _cells(letters: np.ndarray, spans: np.ndarray, union: list[str]) -> list[Piece]:
    """A column of JSON values, as values of the union."""
    if (letters[spans[:, 0]] == ord('"')).all():
        offsets, inner = gather(letters, spans + np.array([1, -1], np.int32))
        if ord("\\") not in inner:
            sizes, texts = (
                _longs(np.diff(offsets).astype(np.int64)),
                binary_array(inner, offsets[1:]),
            )
            return [_written("long", union.index("string")), sizes, texts]
    tokens = _texts(letters, spans)
    with suppress(pa.ArrowInvalid):  # Arrow is slow to fail, so the first value is tried first.
        if union == ["null", "double"]:
            return [_written("long", union.index("double")), _doubles(tokens)]
        tokens[:1].cast(pa.int64())
        numbers = np.frombuffer(tokens.cast(pa.int64()).buffers()[1], np.int64, len(tokens))
        return [_written("long", union.index("long")), _longs(numbers)]
    encoded = tokens.dictionary_encode()
    distinct = records.loads(f"[{','.join(encoded.dictionary.to_pylist())}]".encode())
    return [json_text.texts([_written(union, cell) for cell in distinct]).take(encoded.indices)]


def _texts(letters: np.ndarray, spans: np.ndarray) -> pa.Array:
    buffers = [None, *map(pa.py_buffer, gather(letters, spans))]
    return pa.Array.from_buffers(pa.string(), len(spans), buffers)


def _longs(numbers: np.ndarray) -> pa.Array:
    """Zigzag numbers, seven bits to a byte. A byte's top bit says that another follows."""
    zigzag = (numbers << 1 ^ numbers >> 63).view(np.uint64)
    rest = zigzag[:, None] >> np.arange(0, int(zigzag.max()).bit_length() or 1, 7, dtype=np.uint64)
    is_used = (rest > 0) | (np.arange(rest.shape[1]) == 0)
    letters = (rest & 127).astype(np.uint8) | (rest > 127).view(np.uint8) << 7
    return binary_array(letters[is_used].tobytes(), is_used.sum(axis=1).cumsum())


def _doubles(tokens: pa.Array) -> pa.Array:
    numbers = tokens.cast(pa.float64()).buffers()[1][: 8 * len(tokens)]
    return binary_array(numbers, np.arange(1, len(tokens) + 1) * 8)


def _written(kind: Any, value: Any) -> bytes:
    if type(value) is int and not -(2**63) <= value < 2**63:
        value = str(value)
    fastavro.schemaless_writer(body := io.BytesIO(), kind, value)
    return body.getvalue()


def _avro_name(name: str) -> str:
    return re.sub(r"\W|^(?=\d)", "_", name, flags=re.ASCII)
