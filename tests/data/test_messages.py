import csv
import io
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reading import decoded, first_come_codes
from stormtree.data import records
from stormtree.data.codebook import Codebook
from stormtree.data.message_columns import Messages
from stormtree.data.messages import parse
from stormtree.data.rejections import QUOTED_BYTES, quoted, rebuilt
from stormtree.data.schema import CATEGORICAL, NUMERIC, Schema

SCHEMA = Schema(("x", "card.kind"), (NUMERIC, CATEGORICAL), "y", order=("x", "card.kind", "y"))
GOOD = b'{"x": 1.5, "card": {"kind": "debit"}, "y": "a"}'


def encoded(batches, form="json"):
    """Everything that reaches the learner, and the rejections."""
    codebook, values, labels, reasons = Codebook(SCHEMA), [], [], []
    for messages in batches:
        parsed = parse(messages, SCHEMA, form, training=True)
        own_values, own_labels = first_come_codes(codebook, parsed.rows)
        values, labels = values + own_values.T.tolist(), labels + own_labels.tolist()
        reasons += [reason for _, _, reason in parsed.rejections]
    return (
        repr((np.array(values) + 0.0).tolist()),
        labels,
        reasons,
        list(codebook.categories[1]),
        codebook.class_keys(),
    )


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (b"{bad", "invalid JSON"),
        (b'{"x": "\xff"}', "invalid JSON"),
        (b'{"x": NaN, "card.kind": "\\ud800", "y": "a"}', "invalid JSON"),
        (b"[]", "expected a JSON object, found a list"),
        (b"null", "expected a JSON object, found null"),
        (b"\0\0\0\0\x07\n\x02", "no registry is set"),
        (b" \n", "empty message"),
        (b'{"x": "ten", "y": "a"}', "column 'x': 'ten' is not a number"),
        (b'{"x": [1], "y": "a"}', "column 'x': a list is not a number"),
        (b'{"x": 1, "y": {"a": 1}}', "column 'y': an object is not a single value"),
        (b'{"x": 1}', "no label"),
        (b'{"y": "%s"}' % (b"a" * 20_000), "longer than 10,000 characters"),
        (b'{"a":' * 100 + b"1" + b"}" * 100, "nested more than 32 deep"),
        (b'{"x": NaN, "a":' * 100_000, "invalid JSON"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_bad_message_is_set_aside_and_its_neighbours_are_kept(message, reason):
    parsed = parse([GOOD, message, GOOD], SCHEMA, "json", training=True)
    assert parsed.places.tolist() == [[0, 1], [2, 1]]
    ((index, line, why),) = parsed.rejections
    assert (index, line) == (1, 1)
    assert reason in why


def test_a_bad_line_among_good_ones_is_named():
    parsed = parse([b"\r\n".join([GOOD, b"", b"{bad", GOOD, b""])], SCHEMA, "json", training=True)
    assert parsed.places.tolist() == [[0, 1], [0, 4]]
    assert [place[:2] for place in parsed.rejections] == [(0, 3)]


def test_a_tombstone_is_counted_and_not_rejected():
    parsed = parse([None, GOOD, None], SCHEMA, "json", training=True)
    assert (parsed.places.tolist(), parsed.rejections, parsed.tombstones) == ([[1, 1]], [], 2)


def test_a_rejection_quotes_its_row_and_its_key():
    values = [GOOD + b"\n{bad\n" + GOOD, b"\xff", b" ", b"x" * 100_000, b"{}\n{}"]
    messages = Messages.of(values, [b"k", None, None, None, None])._replace(refused=[(4, "big")])
    parsed = parse(messages, SCHEMA, "json", training=True)
    assert [fields for *_, fields in quoted(parsed.rejections, messages, parsed.lines, None)] == [
        {"row": "{bad", "key": "k"},
        {"row": "\ufffd", "row_base64": "/w=="},
        {"row": " "},
        {"row": "x" * QUOTED_BYTES, "row_truncated": True},
        {"row": "{}\n{}"},
    ]


@given(st.lists(st.text('ab,"\n\r ', max_size=6), min_size=1, max_size=5))
def test_a_quoted_csv_cell_may_hold_anything(texts):
    rows = [(number, f"<{text}>", "yes") for number, text in enumerate(texts)]
    csv.writer(message := io.StringIO()).writerows(rows)
    as_json = [json.dumps(dict(zip(SCHEMA.order, row, strict=True))).encode() for row in rows]
    assert encoded([[message.getvalue().encode()] * 2], "csv") == encoded([as_json * 2])


@pytest.mark.parametrize("form", ["json", "csv"])
def test_a_typed_row_is_quoted_so_that_it_reads_the_same(form):
    schema = SCHEMA.altered({"when": "date"}, ())
    sent = [GOOD, b'{"x": "inf", "card.kind": "a,\\n", "when": "2024-01-31 10:00", "y": 7}']
    rows = parse(sent, schema, "json", training=True).rows
    again = [rebuilt(rows, row, schema, form)["row"].encode() for row in range(2)]
    assert decoded(schema, [parse(again, schema, form, True).rows]) == decoded(schema, [rows])


def test_a_stray_quote_in_csv_harms_only_its_line():
    parsed = parse([b'1,"a,y\n2,b,y\n3,"c\nd",y\n4,"e', b'f",y'], SCHEMA, "csv", training=True)
    assert parsed.places.tolist() == [[0, 2], [0, 3]]
    assert [place[:2] for place in parsed.rejections] == [(0, 1), (0, 5), (1, 1)]


def test_plain_rows_know_their_message_and_line():
    row = b'{"x": 1, "y": 1}'
    parsed = parse([row, b"\n".join([row] * 3) + b"\n", row], SCHEMA, "json", training=True)
    assert parsed.places.tolist() == [[0, 1], [1, 1], [1, 2], [1, 3], [2, 1]]


def test_what_clients_really_send_is_read():
    plain = encoded([[b'{"x": null, "card.kind": "7", "y": 1}'] * 3])
    record = {"x": float("nan"), "card": {"kind": 7.0}, "y": "1.0"}
    sent = [
        json.dumps(record),
        json.dumps(record, indent=2),
        "\ufeff" + json.dumps(record | {"x": "?"}),
    ]
    assert encoded([[text.encode() for text in sent]]) == plain
    assert encoded([[b",7,1\n?, 7, 1", b'"","7",1.0']], form="csv") == plain


def test_codes_keep_their_leading_zeros_and_unknown_fields_are_counted():
    messages = [b'{"card.kind": "007", "y": 1, "new": 1, "id": 5}', b'{"card.kind": 7, "y": true}']
    assert encoded([messages])[3:] == (["007", "7"], ["1"])
    assert parse(messages, SCHEMA, "json", training=True).unknown_fields == 1


cell = st.one_of(
    st.none(), st.booleans(), st.integers(-2, 2), st.floats(), st.just([1]), st.just({"a": 1}),
    st.sampled_from(["", "?", "1", "1.0", " a", "a", "True", "{", "1e3"]),
)  # fmt: skip
record = st.dictionaries(st.sampled_from(["x", "card.kind", "y", "other"]), cell, min_size=3)
line = record.map(lambda fields: json.dumps(fields).encode())


@given(st.lists(line, min_size=1, max_size=12))
def test_how_rows_are_batched_changes_nothing(lines):
    one_by_one = encoded([[line] for line in lines])
    assert encoded([lines]) == one_by_one
    assert encoded([[b"\n".join(lines)]]) == one_by_one


@given(st.lists(st.binary(max_size=30) | line, max_size=8), st.sampled_from(["json", "csv"]))
def test_no_message_vanishes(messages, form):
    parsed = parse(messages, SCHEMA, form, training=True)
    mentioned = {*parsed.places[:, 0].tolist(), *(index for index, _, _ in parsed.rejections)}
    assert mentioned == set(range(len(messages)))


token = st.one_of(
    st.sampled_from([
        b"1", b"-0", b"2.50", b"0.30000000000000004", b"1e999", b"1E-2", b"9" * 30, b"01", b"1.",
        b"-", b"1e", b"Inf", b"-NaN", b"NaN", b"null", b"nul", b"nulls", b"true", b'"a"', b'""',
        b'" 1.0"', b'"\\u00e9"', b'"\\udc00"', b'"\xff"', b'"\t"', b'"\\""', b'"\\', b'"',
        b'1,"x":2', b"1}\x00", b"\n1", b"[1]", b'{"a":1}', b"",
    ]),
    st.floats().map(lambda number: repr(number).encode()),
    st.decimals(-1e6, 1e6, places=9).map(lambda number: f"{number:f}".encode()),
    st.integers().map(lambda number: b"%d" % number),
)  # fmt: skip
LAYOUTS = [
    b'{"x":%b,"card.kind":%b,"y":%b,"id":%b}',
    b' { "y" : %b, "card": {"kind": %b}, "x": %b, "tags": ["a:", %b]}\r',
    b'{"x":%b,"x":%b,\n"y":%b,"other":%b}',
]


@settings(max_examples=120)
@given(
    st.lists(st.tuples(st.integers(0, 299), st.integers(0, 3), token), max_size=4),
    st.lists(st.sampled_from(LAYOUTS), min_size=1, max_size=2),
    st.booleans(),
)
def test_scanning_and_the_line_reader_agree(oddities, layouts, training):
    rows = [[b"1.5", b"%d" % (row % 3), b"7", b'"b"'] for row in range(300)]
    for row, column, cell in oddities:
        rows[row][column] = cell
    messages = [layouts[at % len(layouts)] % tuple(row) for at, row in enumerate(rows)]
    # Batches this small go to the line reader.
    small = [messages[start : start + 30] for start in range(0, len(messages), 30)]
    assert encoded([messages]) == encoded(small)
    whole, *parts = (parse(batch, SCHEMA, "json", training) for batch in (messages, *small))
    assert repr(whole.ids) == repr([cell for part in parts for cell in part.ids])
    assert whole.unknown_fields == sum(part.unknown_fields for part in parts)


def test_long_numbers_are_rounded_as_python_rounds_them():
    rng = np.random.default_rng(0)
    wholes, points = rng.integers(10**14, 10**18, 30_000), rng.integers(1, 15, 30_000)
    texts = [f"{str(n)[:at]}.{str(n)[at:]}" for n, at in zip(wholes, points, strict=True)]
    texts += map(repr, (rng.normal(size=30_000) * 10.0 ** (points - 4)).tolist())
    for power in 2.0 ** np.arange(-4, 56):  # Steps change in size here, and ties are near.
        texts += [f"{np.nextafter(power, side):.17g}" for side in (0, power, np.inf)]
    texts += ["9007199254740993", "4503599627370497.5", "-0.0000000000000000"]
    lines = [b'{"x":%b,"y":1}' % text.encode() for text in texts]
    scanned = parse(lines, SCHEMA, "json", True).rows.values[SCHEMA.features.index("x")]
    np.testing.assert_array_equal(scanned, list(map(float, texts)))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_lines_of_one_layout_are_scanned(layout, monkeypatch):
    monkeypatch.delattr(records, "to_columns")
    assert len(parse([layout % (b"1", b"2", b"3", b"4")] * 100, SCHEMA, "json", True).rows) == 100
