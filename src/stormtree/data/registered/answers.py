"""Answers as registered Avro. Each has the fields and the values of the answer in JSON."""

import io
import re
from typing import Any

import fastavro

from stormtree.data import records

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
    def __init__(self, id_name: str, regression: bool) -> None:
        self.schema = answer_schema(id_name, regression)
        self._parsed, self._id_name = fastavro.parse_schema(self.schema), id_name
        self._id_field = _avro_name(id_name)

    def encode(self, header: bytes, lines: list[bytes]) -> list[bytes]:
        messages = []
        for answer in records.loads(b"[%b]" % b",".join(lines)):
            found = answer.pop(self._id_name)
            is_long = type(found) is int and not -(2**63) <= found < 2**63
            answer[self._id_field] = str(found) if is_long else found
            fastavro.schemaless_writer(body := io.BytesIO(), self._parsed, answer)
            messages.append(header + body.getvalue())
        return messages


def _avro_name(name: str) -> str:
    return re.sub(r"\W|^(?=\d)", "_", name, flags=re.ASCII)
