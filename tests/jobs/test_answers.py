"""Answers are written a column at a time, and must be what a JSON library would have written."""

import json

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from stormtree.jobs.serving.answers import as_messages
from stormtree.jobs.serving.predictions import Predictions, write_answers
from stormtree.kafka.batches import Origin

ORIGIN = Origin("shop.classify", np.array([1, 3, 1]), np.array([70, 71, 75]), {})
IDS = st.none() | st.text() | st.integers(-(2**130), 2**130)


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
    sent = dict(as_messages(ORIGIN, answers))
    assert list(sent) == [f"{ORIGIN.name(m)}:1".encode() for m in range((len(ids) + 1) // 2)]
    assert b"".join(value + b"\n" for value in sent.values()) == answers.text


def test_a_long_answer_is_cut_between_rows_and_alike_in_any_batch():
    def sent(first):
        places = np.array([(0, 1)] * first + [(1, line) for line in range(1, 3_001)])
        predictions = Predictions(np.zeros(len(places)), rules=["x" * 1_000] * len(places))
        answers = write_answers(ORIGIN, places, [None] * len(places), predictions, 1)
        return list(as_messages(ORIGIN, answers))[first:]

    messages = sent(0)
    assert messages == sent(1)
    assert len(messages) == 4 and all(len(value) < 1_000_000 for _, value in messages)
    rows = [json.loads(line) for _, value in messages for line in value.split(b"\n")]
    assert [row["id"] for row in rows] == [f"shop.classify:3:71:{n}" for n in range(1, 3_001)]
