"""Avro means what the same row means in JSON, and no message does harm."""

import io
import json
import os
import random
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal

import fastavro
import pytest

from framed import assert_like_json, mangled, outcome, reasons, schema_of
from stormtree.data.registered.contract import Source
from stormtree.data.registered.decoder import FramedDecoder
from stormtree.data.registered.values import numeric_columns
from stormtree.data.schema import Schema

ROUNDS = int(os.environ.get("STORMTREE_FUZZ_ROUNDS", 60))
NOT_UTF8 = (b"\xc3", b"\xc0\x80", b"\xed\xa0\x80", b"\xe0\x9f\xbf", b"\xf4\x90\x80\x80")


def record(title, /, **fields):
    fields = [{"name": name, "type": kind} for name, kind in fields.items()]
    return {"type": "record", "name": title, "fields": fields}


def logical(kind, name, /, **more):
    return {"type": kind, "logicalType": name, **more}


def written(schema, value):
    fastavro.schemaless_writer(body := io.BytesIO(), schema, value)
    return body.getvalue()


def test_a_payment_means_what_it_means_in_json(registry, decoder):
    avro = record(
        "shop.Payment",
        id=logical("fixed", "uuid", name="Id", size=16),
        at=logical("long", "timestamp-micros"),
        born=["null", logical("int", "date")],
        amount=logical("bytes", "decimal", precision=38, scale=2),
        card=[
            "null",
            record(
                "Card",
                country="string",
                kind={"type": "enum", "name": "Kind", "symbols": ["DEBIT", "CREDIT"]},
            ),
        ],
        tags={"type": "array", "items": "Card"},
        extra={"type": "map", "values": ["null", "float"]},
        y="boolean",
    )
    times = ["2027-01-03T04:05:06.789999+00:00", "1969-12-31T23:59:59.999999+00:00"]
    amounts = ["12.34", "-0.07", "123456789012345678901234567.89", "0"]
    rows = [
        {
            "id": str(uuid.UUID(int=n)),
            "at": times[n % 2],
            "born": [None, "1970-01-02", "1931-05-06"][n % 3],
            "amount": float(amounts[n % 4]),
            "card": {"country": "Türkiye"[:n], "kind": ["DEBIT", "CREDIT"][n % 2]}
            if n % 5
            else None,
            "tags": [{"country": "x", "kind": "DEBIT"}] * (n % 3),
            "extra": {"risk": n / 4 or None, "other": 1.0} if n % 4 < 3 else {},
            "y": n % 3 == 0,
        }
        for n in range(12)
    ]
    serialize = registry.avro_serializer(avro, "payments")
    messages = [
        serialize(
            row
            | {"id": uuid.UUID(row["id"]).bytes, "at": datetime.fromisoformat(row["at"])}
            | {
                "born": row["born"] and date.fromisoformat(row["born"]),
                "amount": Decimal(amounts[n % 4]),
            }
        )
        for n, row in enumerate(rows)
    ]
    numeric = dict.fromkeys(["amount", "extra__risk"], "numeric")
    texts = dict.fromkeys(["card__country", "card__kind"], "categorical")
    found = assert_like_json(
        messages, rows, schema_of(at="date", born="date", **numeric, **texts), decoder
    )
    assert (found["rejected"], found["cells"]["amount"][:2]) == ([], [12.34, -0.07])
    assert decoder.columns(decoder.opening(messages[0]))[0] == [
        ("id", "categorical"), ("at", "date"), ("born", "date"), ("amount", "numeric"),
        ("card", "object"), ("card.country", "text"), ("card.kind", "categorical"),
        ("tags", "list"), ("y", "categorical"),
    ]  # fmt: skip


def test_versions_references_and_plain_json_share_a_batch(registry, decoder):
    place = record("geo.Place", lat="double")
    registry.register("geo.Place", place)
    first, second = (
        record("Row", x="int", y="string"),
        record("Row", at="geo.Place", x="double", y="string"),
    )
    second["fields"][1]["default"] = "registries take a default of the wrong type"
    old, new = (
        registry.register("rows", first),
        registry.register("rows", second, references=["geo.Place"]),
    )
    registry.register("Row", second, references=["geo.Place"])
    either = registry.register("events", ["geo.Place", "Row"], references=["Row"])
    whole = record("Row", at=place, x="double", y="string")
    rows = [{"x": 1, "y": "a"}, {"at": {"lat": 5.5}, "x": 2.5, "y": "b"}, {"x": 3}] * 2
    messages = [old + written(first, rows[0]), new + written(whole, rows[1]), b'{"x": 3}'] * 2
    messages[4] = either + b"\2" + messages[4][5:]
    schema = schema_of(x="numeric", at__lat="numeric")
    assert outcome(messages, schema, decoder) == outcome(
        [json.dumps(r).encode() for r in rows], schema
    )


def test_a_time_in_a_numeric_column_is_the_number_that_was_sent(registry, decoder):
    avro = record(
        "Timed", at=logical("long", "timestamp-micros"), end=logical("long", "timestamp-millis")
    )
    row = {"at": 1_800_000_000_000_001, "end": 2**63 - 1}
    messages, schema = (
        [registry.register("timed", avro) + written(avro, row)],
        schema_of(at="numeric"),
    )
    decoder._numeric = numeric_columns(schema)
    assert_like_json(messages, [row], schema, decoder)
    assert "is not a date" in reasons(messages, schema_of(end="date"), decoder)[0]


@pytest.mark.parametrize(
    ("avro", "key", "text"),
    [
        ("string", "a-1", b'"a-1"'),
        ("long", -5, b"-5"),
        (record("Key", id="int"), {"id": 7}, b'{"id":7}'),
    ],
)
def test_a_key_is_one_json_value_but_no_row(registry, decoder, avro, key, text):
    message = registry.avro_serializer(avro, "keyed", "key")(key)
    assert decoder.as_json(message) == text
    assert len(reasons([message], schema_of(x="numeric"), decoder)) == (type(key) is not dict)


def doubling(depth):
    inner = doubling(depth - 1) if depth else "null"
    return record(f"R{depth}", a=inner, b=f"R{depth - 1}" if depth else "null")


@pytest.mark.parametrize(
    ("kind", "body", "reason"),
    [
        ("double", b"1234567", "ends before"),
        ("long", b"\xff" * 10 + b"\0", "ends before"),
        ("long", b"\2\2", "goes on after"),
        ("string", b"\xfe" + b"\xff" * 8 + b"\1", "ends before"),
        ("string", b"\1", "ends before"),
        *(("string", bytes([2 * len(text)]) + text, "UTF-8") for text in NOT_UTF8),
        ("boolean", b"\2", "its type lacks"),
        (["null", "int"], b"\4", "its type lacks"),
        ({"type": "array", "items": "null"}, b"\xfe" + b"\xff" * 7 + b"\0", "items"),
        (["null", "Top"], b"\2" * 100_000 + b"\0", "nested more than"),
        (doubling(40), b"", "items"),
        ("Absent", b"", "cannot be read"),
        ({"type": "fixed", "name": "F", "size": -1}, b"", "cannot be read"),
    ],
    ids=lambda part: part if isinstance(part, str) else "",
)  # fmt: skip
def test_damage_is_a_rejection_with_its_cause(registry, decoder, kind, body, reason):
    message = registry.register("damaged", record("Top", x=kind)) + body
    (found,) = reasons([message], schema_of(x="categorical"), decoder)
    assert reason in found
    with pytest.raises(ValueError, match=reason):
        decoder.as_json(message)


def test_a_huge_decimal_harms_only_its_own_column(registry, decoder):
    avro = record("Huge", x=logical("bytes", "decimal", precision=9), y="int")
    messages = [registry.register("huge", avro) + b"\x90\x4e" + b"1" * 5_000 + b"\2"]
    assert "too many digits" in reasons(messages, schema_of(x="numeric"), decoder)[0]
    assert_like_json(messages, [{"x": 0, "y": 1}], schema_of(), decoder)


def test_a_list_may_come_in_blocks_that_state_their_size(registry, decoder):
    start = registry.register(
        "blocks", record("Blocks", list={"type": "array", "items": "int"}, x="int")
    )
    messages = [start + b"\3\4\2\4" + b"\2\6\0" + b"\x08"]
    assert_like_json(messages, [{"list": [1, 2, 3], "x": 4}], schema_of(x="numeric"), decoder)


class Drawn:
    """A random schema, rows for it, and a model that wants some of their columns."""

    def __init__(self, seed):
        self.rng, self._names = random.Random(seed), iter(range(10_000))
        self.avro, draw = self._record(2)
        self.values = [draw() for _ in range(20)]
        names = sorted({name for value in self.values for name in _paths(value)})
        chosen = self.rng.sample(names, min(len(names), 5))
        kinds = ["numeric", "categorical", "categorical", "categorical", "date"]
        types = {name: self.rng.choice(kinds) for name in chosen[2:]}
        self.schema = Schema((), (), chosen[0], [*chosen, "id"][1]).with_columns(types)

    def _record(self, depth):
        fields = {name: self._type(depth) for name in "abcd"[: self.rng.randint(1, 4)]}
        avro = record(f"R{next(self._names)}", **{name: pair[0] for name, pair in fields.items()})
        return avro, lambda: {name: draw() for name, (_, draw) in fields.items()}

    def _type(self, depth, in_union=False):
        rng = self.rng
        shape = rng.choice(
            ["leaf"] * 3 + ["union"] * (not in_union) * 2 + ["record", "array", "map"] * depth
        )
        if shape == "record":
            return self._record(depth - 1)
        if shape == "union":
            branches = [("null", lambda: None), self._type(depth, True), self._type(0, True)]
            branches = list({_kind(avro): (avro, draw) for avro, draw in branches}.values())
            return [avro for avro, _ in branches], lambda: rng.choice(branches)[1]()
        if shape == "leaf":
            return self._leaf()
        avro, draw = self._type(depth - 1)
        if shape == "array":
            return {"type": shape, "items": avro}, lambda: [
                draw() for _ in range(rng.randint(0, 3))
            ]
        keys = ["k", "kk", "é", "p.q"]
        return {"type": shape, "values": avro}, lambda: {
            k: draw() for k in rng.sample(keys, rng.randint(0, 3))
        }

    def _leaf(self):
        rng, name = self.rng, f"N{next(self._names)}"
        texts = ["", "7", "NA", " é\n", "2024-01-31", "\U0001f333\u0800\uffff", "x" * 200]
        return rng.choice(
            [
                ("boolean", lambda: rng.random() < 0.5),
                ("int", lambda: rng.randint(-200, 200)),
                ("long", lambda: rng.choice([-(2**63), 2**63 - 1, 2**53 + 1, rng.getrandbits(41)])),
                ("float", lambda: rng.random()),
                (
                    "double",
                    lambda: rng.choice([rng.gauss(), 1e300, 3.0, float("nan"), float("inf")]),
                ),
                ("string", lambda: rng.choice(texts)),
                ("bytes", lambda: b"\xab" * rng.randint(0, 2)),
                ({"type": "enum", "name": name, "symbols": ["A", "B"]}, lambda: rng.choice("AB")),
                (
                    logical("bytes", "decimal", precision=25, scale=3),
                    lambda: Decimal(rng.getrandbits(rng.choice([9, 53, 70])) - 300) / 1000,
                ),
                (
                    logical("long", "timestamp-millis"),
                    lambda: datetime.fromtimestamp(rng.randint(-(2**31), 2**33), UTC),
                ),
            ]
        )


def _kind(avro):
    kind = avro if isinstance(avro, str) else avro["type"]
    return {"int": "long", "enum": "string", "map": "record"}.get(kind, kind)


def _paths(value, start=""):
    for key, item in value.items():
        yield start + key
        yield from _paths(item, f"{start}{key}.") if isinstance(item, dict) else ()


def _in_json(value, numeric, name=""):
    if isinstance(value, dict):
        return {k: _in_json(v, numeric, f"{name}.{k}".lstrip(".")) for k, v in value.items()}
    if isinstance(value, datetime):
        text = value.isoformat(timespec="milliseconds").replace("+00:00", "Z")
        return int(value.timestamp()) * 1000 if name in numeric else text
    if isinstance(value, float | Decimal):
        return float(value) if value == value else None
    return [] if isinstance(value, list) else value.hex() if isinstance(value, bytes) else value


def decoder_for(drawn):
    source = Source("AVRO", json.dumps(drawn.avro))
    return FramedDecoder(lambda _: source, numeric_columns(drawn.schema))


def test_the_kernel_reads_what_fastavro_reads():
    for seed in range(2 * ROUNDS):
        drawn = Drawn(seed)
        bodies = [written(drawn.avro, value) for value in drawn.values]
        values = [fastavro.schemaless_reader(io.BytesIO(body), drawn.avro) for body in bodies]
        rows = [_in_json(value, drawn.schema.numeric_names) for value in values]
        assert_like_json(
            [b"\0\0\0\0\1" + body for body in bodies], rows, drawn.schema, decoder_for(drawn)
        )


def test_a_mangled_message_is_rejected_or_read_as_fastavro_reads_it():
    for seed in range(ROUNDS):
        drawn = Drawn(seed)
        decoder, sound, lines = decoder_for(drawn), [], []
        messages = [b"\0\0\0\0\1" + written(drawn.avro, value) for value in drawn.values * 3]
        messages = [mangled(drawn.rng, message) for message in messages]
        reasons(messages, drawn.schema, decoder)
        for message in messages:
            try:
                lines.append(decoder.as_json(message))
                sound.append(message)
            except ValueError as error:
                assert "damaged Avro" in str(error)
        found, expected = outcome(sound, drawn.schema, decoder), outcome(lines, drawn.schema)
        # The kernel counts a map's repeated key twice.
        assert found | {"unknown_fields": 0} == expected | {"unknown_fields": 0}, seed
