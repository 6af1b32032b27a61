"""A row and its late label must teach what the row would have, had it carried the label."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stormtree.data.cells import category
from stormtree.data.message_columns import Messages
from stormtree.data.messages import parse
from stormtree.data.schema import CATEGORICAL, NUMERIC, Schema
from stormtree.jobs.serving.labels import (
    MAX_ROW_BYTES,
    joined,
    label_schema,
    read_labels,
    rows_to_keep,
)
from stormtree.jobs.serving.predictions import Predictions, write_answers
from stormtree.kafka.batches import Origin
from stormtree.kafka.joined import is_new, numbered, take_numbers

SCHEMA = Schema(("x", "c"), (NUMERIC, CATEGORICAL), "out.y", order=("id", "x", "out.y", "c"))


def kept_of(messages, form="json"):
    parsed = parse(messages, SCHEMA, form, training=False)
    origin, every = Origin.of_range("t", 0, len(messages)), np.ones(len(parsed.rows), bool)
    answers = write_answers(origin, parsed.places, parsed.ids, Predictions(every * 1.0), 1)
    return rows_to_keep(Messages.of(messages), parsed, answers, every, every)


def labels_of(messages):
    return read_labels(parse(messages, label_schema(SCHEMA), "json", training=False), SCHEMA)


def learned(messages, labels, form="json"):
    kept, _ = kept_of(messages, form)
    entries, _ = labels_of([json.dumps(label).encode() for label in labels])
    assert entries.ids.items() == kept.ids.items()
    pairs = zip(kept.items(), entries.items(), strict=True)
    sent = numbered([joined(*pair, SCHEMA, form)[2] for pair in pairs], 2, 7, 0)
    sent, numbers = take_numbers(Messages.of(sent))
    assert numbers == [(0, 7, 0)]
    parsed = parse(sent, SCHEMA, form, training=True)
    assert not parsed.rejections
    rows = parsed.rows
    return [
        (x, rows.categories[0][int(c)], rows.classes[label])
        for x, c, label in zip(*rows.values, rows.labels, strict=True)
    ]


def test_every_shape_of_message_is_joined():
    messages = [
        b'{"id": 0, "x": 0, "c": "a"}\r\n\n{bad\n{"x": 9}\n{"id": "1", "x": 1, "c": "}"}  \n',
        b'{\n  "id": 2.0,\n  "x": 2,\n  "c": "a"\n}',
        b'\xef\xbb\xbf{"id": 3, "x": Infinity, "c": "a", "out": {"y": "early"}}',
    ]
    labels = [{"id": number, "out": {"y": 'la"te\n!'}} for number in range(4)]
    assert learned(messages, labels) == [
        (x, c, 'la"te\n!') for x, c in zip([0, 1, 2, np.inf], "a}aa", strict=True)
    ]


@pytest.mark.parametrize("early", [None, "early"])
def test_the_late_label_counts_in_a_large_batch_too(early):
    lines = [json.dumps({"id": n, "x": n, "c": "a", "out.y": early}).encode() for n in range(300)]
    labels = [{"id": str(n), "out.y": n % 2} for n in range(300)]
    assert learned([b"\n".join(lines)], labels) == [(n, "a", n % 2) for n in range(300)]


def test_a_csv_row_gets_its_label_in_the_target_cell():
    labels = [{"id": 1, "out.y": 'a,"b'}, {"id": 2, "out.y": "z"}]
    assert learned([b'1, 5,,"p,q"\r\n2,6,?,r'], labels, "csv") == [
        (5, "p,q", 'a,"b'),
        (6, "r", "z"),
    ]


def test_a_csv_row_and_its_label_may_hold_line_breaks():
    labels = [{"id": 1, "out.y": "a\n1,2,b,c"}, {"id": 2, "out.y": "z"}]
    assert learned([b'1,5,,"p\n\nq"\n2,6,,r'], labels, "csv") == [
        (5, "p\n\nq", "a\n1,2,b,c"),
        (6, "r", "z"),
    ]


@pytest.mark.parametrize("count", [3, 300])
@pytest.mark.parametrize("first", [2**64 - 2, -(2**63) - 2, 10**38])
def test_ids_beyond_64_bits_stay_apart(first, count):
    lines = [json.dumps({"id": first + n, "x": n, "c": "a"}).encode() for n in range(count)]
    labels = [{"id": [int, str][n % 2](first + n), "out.y": n % 3} for n in range(count)]
    assert learned(lines, labels) == [(n, "a", n % 3) for n in range(count)]
    assert len(set(kept_of(lines)[0].ids.items())) == count


def test_a_bad_label_is_set_aside_with_its_reason():
    messages = [b'{"id": 1}\n{"out.y": 1}\n[]', b'{"id": 1, "out.y": [1]}', b""]
    messages += [None, b'{"id": 3, "out.y": true}']
    entries, rejections = labels_of(messages)
    causes = ["no label", "no id", "JSON object", "not a single value", "empty"]
    assert entries.ids.items() == [b"3"]
    assert all(cause in why for (*_, why), cause in zip(rejections, causes, strict=True))


def test_a_row_too_large_to_send_on_is_counted():
    kept, too_large = kept_of([b'{"id": 1, "note": "%s"}' % (b"x" * MAX_ROW_BYTES), b'{"id": 2}'])
    assert (kept.ids.items(), too_large) == ([b"2"], 1)


def test_joined_rows_go_in_numbered_messages_of_bounded_size():
    lines = [b"%d" % number + b" " * (number % 3_000) for number in range(5_000)]
    messages = numbered(lines, 1_000, 4, 10)
    blanked, numbers = take_numbers(Messages.of(messages))
    assert [number for *_, number in numbers] == [*range(10, 10 + len(messages))]
    assert list(filter(bytes.strip, blanked.values.data.split(b"\n"))) == lines
    assert max(map(len, messages)) < 210_000
    assert max(message.count(b"\n") for message in messages) == 100


@given(st.lists(st.tuples(st.integers(1, 2), st.integers(0, 12)), max_size=60))
def test_a_number_is_new_just_once_in_whatever_order(arrivals):
    taken = {}
    for at, arrival in enumerate(arrivals):
        assert is_new(taken, *arrival) == (arrival not in arrivals[:at])
    for series, runs in taken.items():
        numbers = {number for own, number in arrivals if str(own) == series}
        assert len(runs) == sum(number - 1 not in numbers for number in numbers)


@given(
    st.lists(st.sampled_from(["a", "7", "7.0", " a", "a\u00a0", "NA", "TRUE", "", 7, 7.5, None]))
)
def test_an_id_means_the_same_whatever_it_is_batched_with(ids):
    messages = [json.dumps({"id": cell}).encode() for cell in ids]
    kept, _ = kept_of(messages)
    assert kept.ids.items() == [category(cell).encode() for cell in ids if category(cell)]
    with_ids = [message for message, cell in zip(messages, ids, strict=True) if category(cell)]
    assert [entry.split(b"\n")[1] for entry in kept.items()] == with_ids
