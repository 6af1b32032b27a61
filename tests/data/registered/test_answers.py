import io

import fastavro
from hypothesis import given, settings
from hypothesis import strategies as st

from stormtree.data import records
from stormtree.data.registered.answers import AnswerEncoder

NUMBERS = st.floats(allow_nan=False, allow_infinity=False)
KINDS = [
    st.none(),
    st.booleans(),
    st.integers(-(2**63), 2**63 - 1),
    NUMBERS,
    st.text(),
    st.text("ab"),
]
CELLS = st.sampled_from([*KINDS, st.one_of(KINDS)])
LONG_IDS = st.just(st.integers(2**62, 2**70))


@settings(max_examples=100)
@given(st.data(), CELLS | LONG_IDS, CELLS, st.lists(st.text(), max_size=3))
def test_fastavro_reads_the_answers_back(data, ids, classes, names):
    fields = {"1 card.id": ids, "prediction": classes, "version": st.integers(0, 999)}
    shares = st.fixed_dictionaries(dict.fromkeys(names, NUMBERS))
    optional = {"probabilities": shares, "rule": st.text(), "origin": st.text()}
    shapes = [(fields, optional), (fields | optional, {}), (fields, {})]
    always, sometimes = data.draw(st.sampled_from(shapes))
    answers = data.draw(st.lists(st.fixed_dictionaries(always, optional=sometimes)))
    encoder = AnswerEncoder("1 card.id", regression=False)
    messages = encoder.encode(b"\0head", [records.dumps(answer) for answer in answers])
    for answer, message in zip(answers, messages, strict=True):
        body = io.BytesIO(message.removeprefix(b"\0head"))
        answer["_1_card_id"] = answer.pop("1 card.id")
        answer = {
            k: str(v) if type(v) is int and not -(2**63) <= v < 2**63 else v
            for k, v in answer.items()
        }
        assert fastavro.schemaless_reader(body, encoder.schema) == dict.fromkeys(optional) | answer
        assert not body.read()


def test_a_regression_answers_with_a_double():
    encoder = AnswerEncoder("id", regression=True)
    (message,) = encoder.encode(b"", [b'{"id": -9223372036854775808, "prediction": 1.5}'])
    found = fastavro.schemaless_reader(io.BytesIO(message), encoder.schema)
    assert (found["id"], found["prediction"], found["probabilities"]) == (-(2**63), 1.5, None)
