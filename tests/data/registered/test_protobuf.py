"""Protobuf and framed JSON mean what the same row means in plain JSON."""

import base64
import json
import random

import pytest
from confluent_kafka.schema_registry.confluent.type import decimal_pb2
from google.protobuf import descriptor_pb2, json_format, message_factory

from framed import assert_like_json, mangled, outcome, reasons, schema_of
from stormtree.data.registered import descriptors
from stormtree.data.registered.contract import Source

CARD = """
syntax = "proto2"; package cards;
message Card { optional string country = 1; optional int32 limit = 2 [default = 500]; }
"""
PAYMENT = """
syntax = "proto3";
package shop;  // import "nothing.proto";
import "cards/card.proto";
import "confluent/meta.proto";
import "confluent/type/decimal.proto";
import "google/protobuf/duration.proto";
import "google/protobuf/struct.proto";
import "google/protobuf/timestamp.proto";
import "google/protobuf/wrappers.proto";
import "google/type/date.proto";
message First { int32 count = 1; }
message Events {
  map<string, string> notes = 1;
  message Payment {
    enum Kind { UNKNOWN = 0; CREDIT = 1; }
    uint64 id = 1;
    google.protobuf.Timestamp at = 2;
    google.type.Date born = 3;
    confluent.type.Decimal amount = 4 [(confluent.field_meta) = {doc: "http://in.euros"}];
    cards.Card card = 5;
    Kind kind = 6;
    int32 count = 7;
    google.protobuf.DoubleValue risk = 8;
    google.protobuf.Duration wait = 9;
    google.protobuf.Struct extra = 10;
    map<int32, double> scores = 11;
    repeated Payment refunds = 12;
    oneof payer { string name = 13; bytes token = 14; }
    optional bool y = 15;
  }
}
"""
SENT = [
    {},
    {
        "id": str(2**64 - 1), "at": "2027-01-03T04:05:06.789999Z",
        "born": {"year": 1931, "month": 5, "day": 6}, "amount": {"value": "+y4=", "scale": 2},
        "card": {"country": "NO"}, "kind": "CREDIT", "count": 3, "risk": 0, "wait": "1.5s",
        "extra": {"shop": "a"}, "scores": {"7": 0.5}, "refunds": [{}], "token": "AQI=", "y": False,
    },
    {"kind": 9, "name": "", "card": {"limit": 0}},
]  # fmt: skip
UNSET = {"id": 0, "kind": "UNKNOWN", "count": 0}
ROWS = [
    UNSET,
    {
        "id": 2**64 - 1, "at": "2027-01-03T04:05:06.789Z", "born": "1931-05-06", "amount": -12.34,
        "card": {"country": "NO", "limit": 500}, "kind": "CREDIT", "count": 3, "risk": 0.0,
        "wait": 1500, "extra": {"shop": "a"}, "scores": {"7": 0.5}, "token": "AQI=", "y": False,
    },
    UNSET | {"kind": 9, "name": "", "card": {"limit": 0}},
]  # fmt: skip
SCHEMA = schema_of(
    ignored=("card", "extra", "refunds"),
    **dict.fromkeys(["at", "born"], "date"),
    **dict.fromkeys(["amount", "card__limit", "count", "risk", "wait", "scores__7"], "numeric"),
    **dict.fromkeys(["card__country", "kind", "extra__shop", "name", "token"], "categorical"),
)


@pytest.fixture(scope="module")
def payments():
    _, (events, _) = descriptors.load(Source("PROTOBUF", PAYMENT, {"cards/card.proto": CARD}))
    kind = message_factory.GetMessageClass(events.nested_types_by_name["Payment"])
    return [json_format.ParseDict(sent, kind()) for sent in SENT]


@pytest.fixture(scope="module")
def messages(registry, payments):
    return list(map(registry.protobuf_serializer(type(payments[0]), "payments"), payments))


def test_a_nested_message_of_a_schema_with_references_means_what_it_means_in_json(
    messages, decoder
):
    assert messages[0][5:] == b"\4\2\2"  # The map's entry is the first nested type.
    assert not assert_like_json(messages, ROWS, SCHEMA, decoder)["rejected"]
    assert json.loads(decoder.as_json(messages[1]))["refunds"][0]["kind"] == "UNKNOWN"
    assert dict(decoder.columns(decoder.opening(messages[0]))[0]) == {
        **dict.fromkeys(["id", "amount", "card.limit", "count", "risk", "wait"], "numeric"),
        **dict.fromkeys(["kind", "token", "y"], "categorical"),
        **{"at": "date", "born": "date", "card": "object", "extra": "object", "refunds": "list"},
        **{"card.country": "text", "name": "text"},
    }


def test_a_registry_may_give_the_text_of_a_schema(registry, decoder, messages):
    start = registry.register("text", PAYMENT, "PROTOBUF", ["cards/card.proto"])
    assert_like_json([start + message[5:] for message in messages], ROWS, SCHEMA, decoder)
    assert decoder.as_json(start + b"\0\x08\5") == b'{"count":5}'


def test_our_decimal_is_confluents():
    text = descriptors._CONFLUENT["confluent/type/decimal.proto"]
    ((ours, _),) = descriptors.load(Source("PROTOBUF", text))
    theirs = decimal_pb2.Decimal.DESCRIPTOR
    shapes = [[(f.full_name, f.number, f.type) for f in kind.fields] for kind in (ours, theirs)]
    assert shapes[0] == shapes[1]


def test_a_descriptor_may_name_types_as_its_text_did(registry, decoder):
    """Confluent's registry neither qualifies them, nor says which are messages."""
    inner = {"name": "Inner", "field": [{"name": "x", "number": 1, "type": 5, "label": 1}]}
    outer = {"name": "Outer", "field": [{"name": "a", "number": 1, "type_name": "Inner"}]}
    file = descriptor_pb2.FileDescriptorProto(
        name="default", package="p", syntax="proto3", message_type=[outer, inner]
    )
    start = registry.register(
        "bare", base64.b64encode(file.SerializeToString()).decode(), "PROTOBUF"
    )
    assert decoder.as_json(start + b"\0\n\2\x08\1") == b'{"a":{"x":1}}'


def test_damage_is_a_rejection_with_its_cause(registry, decoder, messages):
    start, broken = messages[0][:5], registry.register("broken", "message {", "PROTOBUF")
    bodies = [b"", b"\xff" * 200, b"\2\x0a", b"\2\1", messages[1][5:-1]]
    found = reasons([*(start + body for body in bodies), broken + b"\0"], SCHEMA, decoder)
    causes = [
        *["message indexes"] * 2,
        "indexes [5]",
        "indexes [-1]",
        "damaged",
        "1:9: Expected message name",
    ]
    assert all(cause in reason for cause, reason in zip(causes, found, strict=True)), found


def test_a_mangled_message_is_rejected_or_read(messages, decoder):
    rng = random.Random(0)
    batch = [mangled(rng, messages[1]) for _ in range(3_000)]
    found = outcome(batch, SCHEMA, decoder)
    assert 1_000 < len(found["rejected"]) < 3_000
    taken = [message for at, message in enumerate(batch) if at not in found["rejected"]]
    assert outcome(list(map(decoder.as_json, taken)), SCHEMA)["cells"] == found["cells"]


def test_framed_json_is_json(registry, decoder):
    card = {"type": "object", "properties": {"country": {"type": ["string", "null"]}}}
    properties = {
        "at": {"type": "string", "format": "date-time"},
        "card": {"oneOf": [{"type": "null"}, {"$ref": "#/definitions/Card"}]},
        "x": {"type": "number"},
        "y": {"enum": [0, 1]},
    }
    described = {"title": "Row", "definitions": {"Card": card}, "properties": properties}
    rows = [{"card": {"country": f"c{n % 3}"}, "x": n / 7, "y": n % 2} for n in range(150)]
    messages = list(map(registry.json_serializer(described, "rows"), rows))
    messages[3] = messages[3][:5] + json.dumps(rows[3], indent=2).encode()
    schema = schema_of(x="numeric", card__country="categorical")
    assert_like_json(messages, rows, schema, decoder)
    assert decoder.columns(messages[0]) == (
        [("at", "date"), ("card.country", "text"), ("x", "numeric"), ("y", "categorical")],
        False,
    )
    damaged = [messages[0][:-1], messages[0][:5], messages[0][:4], b"\0\0\0\1\0{}"]
    assert outcome(messages + damaged, schema, decoder)["rejected"] == [150, 151, 152, 153]
    causes = ["invalid JSON", "invalid JSON", "too short", "unknown schema id 256"]
    assert all(map(str.__contains__, reasons(damaged, schema, decoder), causes))
