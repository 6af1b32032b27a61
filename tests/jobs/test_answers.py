"""Answers are written a column at a time, and must be what a JSON library would have written."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stormtree.data.message_columns import ByteStrings
from stormtree.jobs.serving.answers import Written, as_messages
from stormtree.jobs.serving.predictions import Predictions, write_answers
from stormtree.kafka.batches import Origin

ORIGIN = Origin("shop.classify", np.array([1, 3, 1]), np.array([70, 71, 75]), {})
IDS = st.none() | st.text() | st.integers(-(2**130), 2**130)
NONE = ByteStrings.nulls(3)


def keys_and_values(answers):
    messages, _ = as_messages(Written(ORIGIN, answers, [], NONE, NONE))
    return list(zip(messages.keys.items(), messages.values.items(), strict=True))


@given(
    st.lists(st.none(), max_size=6) | st.lists(IDS, max_size=6),
    st.lists(st.text(min_size=1), min_size=1, max_size=4, unique=True),
    st.text(),
    st.integers(0, 2**32),
)
def test_each_line_has_its_row_s_answer(ids, classes, rule, seed):
    shares = np.random.default_rng(seed).random((len(ids), len(classes))) ** 40
    places = np.array([(row // 2, row % 2 + 1) for row in range(len(ids))], np.int32).reshape(-1, 2)
    predictions = Predictions(shares.argmax(axis=1), classes, shares, [rule] * len(ids))
    expected = [
        {
            "id": f"{ORIGIN.name(message)}:{line}" if row_id is None else row_id,
            "prediction": classes[row.argmax()],
            "probabilities": dict(zip(classes, row.tolist(), strict=True)),
            "version": 9,
            "rule": rule,
        }
        for row_id, (message, line), row in zip(ids, places, shares, strict=True)
    ]
    answers = write_answers(ORIGIN, places, ids, predictions, 9)
    assert list(map(json.loads, answers.lines())) == expected
    sent = dict(keys_and_values(answers))
    assert list(sent) == [f"{ORIGIN.name(m)}:1".encode() for m in range((len(ids) + 1) // 2)]
    assert b"".join(value + b"\n" for value in sent.values()) == answers.text


@pytest.mark.parametrize("encode", [None, lambda lines: [b"\0\n" + line for line in lines]])
def test_an_answer_keeps_its_input_s_key_and_headers(encode):
    places = np.array([(0, 1), (0, 2), (1, 1), (2, 4)])
    answers = write_answers(ORIGIN, places, [1, 2, 3, 4], Predictions(np.zeros(4)), 1)
    keys, headers = ByteStrings.of([b"a\n", None, b""]), ByteStrings.of([None, b"one", b"two"])
    messages, partitions = as_messages(Written(ORIGIN, answers, [], keys, headers), encode)
    expected = [(b"a\n", None, 1), (b"shop.classify:3:71:1", b"one", 3), (b"", b"two", 1)]
    found = zip(messages.keys.items(), messages.headers.items(), partitions, strict=True)
    assert list(found) == expected[: bool(encode)] + expected
    assert not encode or messages.values.items() == encode(answers.lines())


def test_a_long_answer_is_cut_between_rows_and_alike_in_any_batch():
    def sent(first):
        places = np.array([(0, 1)] * first + [(1, line) for line in range(1, 3_001)])
        predictions = Predictions(np.zeros(len(places)), rules=["x" * 1_000] * len(places))
        answers = write_answers(ORIGIN, places, [None] * len(places), predictions, 1)
        return keys_and_values(answers)[first:]

    messages = sent(0)
    assert messages == sent(1)
    assert len(messages) == 4 and all(len(value) < 1_000_000 for _, value in messages)
    rows = [json.loads(line) for _, value in messages for line in value.split(b"\n")]
    assert [row["id"] for row in rows] == [f"shop.classify:3:71:{n}" for n in range(1, 3_001)]
