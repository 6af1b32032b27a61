"""Protobuf, parsed by its own library. A body starts with the indexes of its message's type."""

from base64 import b64encode
from collections.abc import Callable, Collection
from datetime import date
from functools import cache, partial
from typing import Any

import numpy as np
from google.protobuf import json_format, message_factory
from google.protobuf.message import DecodeError

from stormtree.data import records
from stormtree.data.columns import Problems
from stormtree.data.messages import Part
from stormtree.data.records import MAX_NESTING, BadRecord
from stormtree.data.schema import CATEGORICAL, DATE, NUMERIC, TEXT, Schema

from . import descriptors
from .contract import (
    LIST,
    MAX_ITEMS,
    OBJECT,
    TOO_MANY_ITEMS,
    UNCLEAR,
    Declared,
    Format,
    Source,
    dotted,
)
from .values import Time, decimal, plain, read_each

type Convert = Callable[[Any], Any]


def _date(day: Any) -> str | None:
    return date(day.year, day.month, day.day).isoformat() if day.year and day.day else None


# The messages that stand for one value, each with its column's type
_SINGLE: dict[str, tuple[str, Convert]] = {
    "google.protobuf.Timestamp": (
        DATE,
        lambda at: Time(at.seconds * 1000 + at.nanos // 10**6, "ms"),
    ),
    "google.protobuf.Duration": (NUMERIC, lambda span: span.seconds * 1000 + span.nanos / 10**6),
    "google.protobuf.Struct": (OBJECT, json_format.MessageToDict),
    "google.protobuf.Value": (UNCLEAR, json_format.MessageToDict),
    "google.protobuf.ListValue": (LIST, json_format.MessageToDict),
    "google.type.Date": (DATE, _date),
    "google.type.Decimal": (NUMERIC, lambda number: number.value or None),
    "confluent.type.Decimal": (NUMERIC, lambda number: decimal(number.value, number.scale)),
}


class Protobuf(Format):
    def __init__(self, source: Source) -> None:
        self._messages, self._items = descriptors.load(source), 0
        self._fields, self._reader = cache(self._find_fields), cache(self._find_reader)

    def read(self, text: bytes, spans: np.ndarray, schema: Schema) -> tuple[list[Part], Problems]:
        decode = partial(self._decode, with_lists=False)
        part, problems = read_each(decode, text, spans, np.arange(len(spans)), schema)
        return [part], problems

    def as_json(self, body: bytes, numeric: Collection[str]) -> bytes:
        try:
            value = self._decode(body, with_lists=True)
        except BadRecord:  # `read` does not look into lists, so a fault there must not count.
            value = self._decode(body, with_lists=False)
        return records.dumps(plain(value, numeric))

    def type_bytes(self, body: bytes) -> int:
        return _indexes(body)[1]

    def columns(self, body: bytes) -> Declared:
        return _columns(self._message_type(_indexes(body or b"\0")[0]), "", ())

    def _decode(self, body: bytes, with_lists: bool) -> Any:
        indexes, start = _indexes(body)
        parse, convert = self._reader(indexes, with_lists)
        self._items = 0
        try:
            return convert(parse(body[start:]))
        except (DecodeError, ValueError, TypeError, OverflowError, json_format.Error) as error:
            raise BadRecord(f"damaged Protobuf: {error}") from None

    def _message_type(self, indexes: tuple[int, ...]) -> Any:
        messages = self._messages
        for index in indexes:
            if not 0 <= index < len(messages):
                raise BadRecord(f"its schema has no message at the indexes {list(indexes)}")
            found, declared = messages[index]
            messages = [(found.nested_types_by_name[m.name], m) for m in declared.nested_type]
        return found

    def _find_reader(self, indexes: tuple[int, ...], with_lists: bool) -> tuple[Convert, Convert]:
        kind = self._message_type(indexes)
        return message_factory.GetMessageClass(kind).FromString, self._of_message(kind, with_lists)

    def _find_fields(self, kind: Any, with_lists: bool) -> list[tuple[str, bool, Convert | None]]:
        """Each field's name, whether it is missing when unset, and how its value is converted."""
        return [
            (
                field.name,
                field.has_presence and not field.has_default_value,
                self._of_repeated(field, with_lists)
                if field.is_repeated
                else self._of_value(field, with_lists),
            )
            for field in kind.fields
        ]

    def _of_message(self, kind: Any, with_lists: bool) -> Convert:
        if kind.full_name in _SINGLE:
            return _SINGLE[kind.full_name][1]
        if _is_wrapper(kind):
            inner = self._of_value(kind.fields[0], with_lists) or _same
            return lambda wrapper: inner(wrapper.value)

        def convert(message: Any) -> dict[str, Any]:
            record: dict[str, Any] = {}
            for name, may_lack, of_value in self._fields(kind, with_lists):
                if may_lack and not message.HasField(name):
                    record[name] = None
                else:
                    value = getattr(message, name)
                    record[name] = of_value(value) if of_value else value
            self._count(len(record))
            return record

        return convert

    def _of_value(self, field: Any, with_lists: bool) -> Convert | None:
        if field.message_type:
            return self._of_message(field.message_type, with_lists)
        if field.enum_type:  # A newer producer may send a number that has no name here.
            names = {value.number: value.name for value in reversed(field.enum_type.values)}
            return lambda number: names.get(number, number)
        return (lambda raw: b64encode(raw).decode()) if field.type == field.TYPE_BYTES else None

    def _of_repeated(self, field: Any, with_lists: bool) -> Convert:
        if _is_map(field):
            of_value = (
                self._of_value(field.message_type.fields_by_name["value"], with_lists) or _same
            )

            def of_map(entries: Any) -> dict[str, Any]:
                self._count(len(entries))
                # The library's own order differs from process to process.
                return {_key(key): of_value(entries[key]) for key in sorted(entries)}

            return of_map
        of_item = self._of_value(field, with_lists) or _same

        def of_list(items: Any) -> list[Any]:
            self._count(len(items))
            return list(map(of_item, items)) if with_lists else []

        return of_list

    def _count(self, items: int) -> None:
        self._items += items
        if self._items > MAX_ITEMS:
            raise BadRecord(TOO_MANY_ITEMS)


def _indexes(body: bytes) -> tuple[tuple[int, ...], int]:
    """The indexes, and where they end. They are zigzag numbers after their count; none is [0]."""
    if body[:1] == b"\0":
        return (0,), 1
    numbers, bits, shift = [], 0, 0
    for at, byte in enumerate(body[: 3 * MAX_NESTING], 1):
        bits, shift = bits | (byte & 127) << shift, shift + 7
        if byte < 128:
            numbers.append(bits >> 1 ^ -(bits & 1))
            bits = shift = 0
            if len(numbers) - 1 == numbers[0] > 0:
                return tuple(numbers[1:]), at
    raise BadRecord("damaged Protobuf: it does not start with message indexes")


def _columns(kind: Any, parent: str, within: tuple[Any, ...]) -> Declared:
    """A message that holds itself is followed once."""
    for field in kind.fields if kind not in within and len(within) < MAX_NESTING else ():
        name, inner = dotted(parent, field.name), field.message_type
        if field.is_repeated:
            yield from () if _is_map(field) else [(name, LIST)]
        elif inner is None or _is_wrapper(inner):
            yield name, _column_type(inner.fields[0] if inner else field)
        elif inner.full_name in _SINGLE:
            yield name, _SINGLE[inner.full_name][0]
        else:
            yield name, OBJECT
            yield from _columns(inner, name, (*within, kind))


def _column_type(field: Any) -> str:
    if field.type in (field.TYPE_BOOL, field.TYPE_ENUM, field.TYPE_BYTES):
        return CATEGORICAL
    return TEXT if field.type == field.TYPE_STRING else NUMERIC


def _is_wrapper(kind: Any) -> bool:
    return kind.file.name == "google/protobuf/wrappers.proto"


def _is_map(field: Any) -> bool:
    return bool(field.message_type and field.message_type.GetOptions().map_entry)


def _key(key: Any) -> str:
    return str(key).lower() if type(key) is bool else str(key)


def _same(value: Any) -> Any:
    return value
