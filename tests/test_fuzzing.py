"""Mangled messages and model files. With NUMBA_BOUNDSCHECK=1, a stray index raises too."""

import os
import pickle
import random
from compression import zstd
from contextlib import suppress

import numpy as np
import orjson
import pytest

import stormtree
from stormtree.base.errors import StormtreeError
from stormtree.base.packing import pack, unpack
from stormtree.base.serialization import deserialize, refusing_damage, serialize
from stormtree.data.messages import parse
from stormtree.data.schema import CATEGORICAL, NUMERIC, Schema
from stormtree.kafka.batches import Origin
from stormtree.learners import model_file
from stormtree.trees.predictor import Predictor
from support import mixed_table

ROUNDS = int(os.environ.get("STORMTREE_FUZZ_ROUNDS", 80))
SCHEMA = Schema((), (), "label", order=("id", "amount", "shop.kind", "label")).with_columns(
    {"amount": NUMERIC, "shop.kind": CATEGORICAL, "when": "date"}
)
FRAGMENTS = [
    *(bytes([letter]) for letter in b'{}[]",:\\-+.eE0 \t\r\n\x00\x80\xff'),
    *(b"null", b"true", b"NaN", b"1e999", b"9" * 400, b"\\ud800", b"\\u0000", b"\xed\xa0\x80"),
    *(b"[" * 2_000, b'{"a":' * 2_000, b'"id":{}', b'"label":[1],', b"x" * 20_000),
]
ODD_NUMBERS = [-(2**63), -(2**31), -2, -1, 0, 1, 2, 5, 18, 64, 65, 4_096, 2**31 - 1, 2**63 - 1]
ODD_VALUES = [None, True, -1, 2**40, 1.5, "", "__import__", b"x", [], [[]], {}, np.zeros(0)]


def mangled(text, rng):
    for _ in range(rng.choice([1, 1, 2, 5])):
        start = rng.randrange(len(text) + 1)
        stop = rng.choice([start, start + 1, start + 4, len(text)])
        text = text[:start] + rng.choice([b"", rng.choice(FRAGMENTS)]) + text[stop:]
    return text


def good_line(number, form):
    kind, label = f"é{number % 7}", "ab"[number % 2]
    if form == "csv":
        return f"{number},{number / 8},{kind},{label}".encode()
    row = {"id": number, "amount": number / 8, "shop": {"kind": kind}, "label": label}
    return orjson.dumps(row | {"when": f"2020-01-{1 + number % 28:02}T10:00:00Z"})


def outcomes(lines, form, training, together):
    """For each line, its values and label, or None if it is rejected."""
    found = {}
    for first in range(0, len(lines), together):
        parsed = parse(lines[first : first + together], SCHEMA, form, training)
        rows, origin = parsed.rows, Origin.of_range("t", 0, together)
        assert unpack(pack([parsed.rejections, rows.categories, rows.classes]))
        assert len([*origin.rejections(parsed.rejections)]) == len(parsed.rejections)
        for row, (message, line) in enumerate(parsed.places.tolist()):
            cells = rows.values[:, row].tolist()
            for feature, texts in zip(SCHEMA.categorical, rows.categories, strict=True):
                cells[feature] = [*texts, None][int(cells[feature])]
            cells += [[*rows.classes, None][rows.labels[row]], *parsed.ids[row : row + 1]]
            found[first + message, line] = repr(cells)
        for message, line, reason in parsed.rejections:
            assert (first + message, line) not in found
            assert 0 < len(reason) < 500
            found[first + message, line] = None
    return found


@pytest.mark.parametrize("form", ["json", "csv"])
@pytest.mark.parametrize("training", [True, False])
def test_a_mangled_line_reads_the_same_in_any_batch_and_harms_no_other(form, training):
    rng = random.Random(f"{form}{training}")
    for _ in range(max(ROUNDS // 100, 1)):
        good = [good_line(number, form) for number in range(600)]
        lines = [mangled(line, rng) if at % 3 == 1 else line for at, line in enumerate(good)]
        found = outcomes(lines, form, training, len(lines))
        assert {message for message, _ in found} == set(range(len(lines)))
        assert found == outcomes(lines, form, training, 20)  # too few for the scanner
        unharmed = outcomes(good, form, training, len(good))
        assert all(found[at, 1] == unharmed[at, 1] is not None for at in range(0, len(good), 3))


def places_in(value):
    keys = value if isinstance(value, dict) else range(len(value))
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places_in(value[key])


def forge(parts, rng):
    """Change one thing, and return its name. Saving the parts gives them a valid checksum."""
    places = list(places_in(parts))
    arrays = [(owner, key) for owner, key in places if isinstance(owner[key], np.ndarray)]
    owner, key = rng.choice(arrays if rng.random() < 0.85 else places)
    array, way = owner[key], rng.random()
    if not isinstance(array, np.ndarray) or way < 0.03 or not array.size:
        owner[key] = rng.choice(ODD_VALUES)
    elif way < 0.15:
        other = np.zeros(array.shape, rng.choice(["i1", "i8", "f4", ">f8", "S3"]))
        owner[key] = rng.choice([array[1:], array[..., :-1], array[None], array.T, other])
    else:
        if array.dtype.names:
            array = array[field := rng.choice(array.dtype.names)]
            key = f"{key}.{field}"
        number = rng.choice([*ODD_NUMBERS, rng.randrange(40), np.nan, np.inf, -np.inf])
        place = tuple(map(rng.randrange, array.shape)) if way < 0.7 else ...
        with np.errstate(all="ignore"):
            array[place] = np.array(number).astype(array.dtype)
    return key


def table(rows, seed=0):
    X, y = mixed_table(rows, seed, drift_at=rows * 2 // 3)
    return X.assign(flag=X["amount"].round()), y


def fitted(name, **settings):
    X, y = table(3_000)
    estimator = getattr(stormtree, name)(**settings)
    return estimator.fit(X, (y == "yes") + X["flag"].fillna(0) if "Regressor" in name else y)


LEARNERS = [
    ("PHTClassifier", {"checkinterval": 100, "validityinterval": 200, "windowsize": 1_000}),
    ("PHTClassifier", {"learner": "cvfdt", "nmin": 50, "tau": 1, "validityinterval": 200}),
    ("SprintClassifier", {}),
    ("ForestClassifier", {"trees": 4, "period": 700, "lag": 500, "buffer": 500}),
    ("ForestRegressor", {"trees": 4, "period": 700, "lag": 500, "buffer": 500}),
]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("name", "settings"), LEARNERS)
def test_a_forged_model_is_refused_or_stays_within_its_arrays(name, settings, tmp_path):
    path, rng, refused = tmp_path / "forged.model", random.Random(name), 0
    estimator, (X, y) = fitted(name, **settings), table(1_200, seed=1)
    y = (y == "yes") * 1.0 if "Regressor" in name else y
    estimator.save(path)
    whole, snapshot = path.read_bytes(), serialize(estimator._model.predictor().to_parts())
    values = np.random.default_rng(0).integers(0, 5, (X.shape[1], 200)).astype(float)
    for number in range(ROUNDS):
        parts = deserialize(whole if number % 4 else snapshot, "the model")
        print(forge(parts, rng), flush=True)  # After a crash, the last name is the cause.
        try:
            if number % 4:
                path.write_bytes(serialize(parts))
                forged = stormtree.load(path)
                forged.predict(X[:200])
                assert forged._model.summary()
                assert forged.feature_importances_.ndim == 1
                if hasattr(forged, "partial_fit"):
                    forged.partial_fit(X, y)
            else:
                with refusing_damage("the snapshot"):
                    predictor = Predictor.from_parts(parts)
                predictor.answer_values(values)
        except StormtreeError:
            refused += 1
    assert 0.1 < refused / ROUNDS < 0.9


def test_a_mangled_file_is_refused(tmp_path):
    path, rng = tmp_path / "mangled.model", random.Random(0)
    fitted("PHTClassifier").save(path)
    whole = path.read_bytes()
    head, body = whole[:12], zstd.decompress(whole[12:])
    for _ in range(ROUNDS // 3):
        if (text := mangled(whole, rng))[12:] != whole[12:] and not text.startswith(whole):
            path.write_bytes(text)
            with pytest.raises(StormtreeError, match=r"mangled\.model"):
                model_file.read(path)
        path.write_bytes(head + zstd.compress(mangled(body[:3_000], rng) + body[3_000:]))
        with suppress(StormtreeError):
            model_file.read(path)


class MakesFolderWhenUnpickled:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_a_model_file_runs_no_code_and_cannot_ask_for_all_memory(tmp_path):
    path, trap = (
        tmp_path / "trap.model",
        pickle.dumps(MakesFolderWhenUnpickled(str(tmp_path / "made"))),
    )
    head = serialize(None)[:12]
    endless = b"\x28\xb5\x2f\xfd\xe0" + (1 << 50).to_bytes(8, "little") + b"\x01\x00\x00"
    for text, cause in [
        (trap, "not a stormtree model"),
        (head + zstd.compress(trap), "damaged"),
        (serialize({"learner": "..os", "notes": {}}), "unknown learner"),
        (serialize({b"dtype": b'"O"', b"shape": [1], b"data": b"\x01" * 8}), "damaged"),
        (serialize({b"dtype": b'"u1"', b"shape": [1 << 33], b"data": 1 << 33}), "bytes-like"),
        (head + endless, "more than memory has room for"),
    ]:
        path.write_bytes(text)
        with pytest.raises(StormtreeError, match=cause):
            stormtree.load(path)
    assert not (tmp_path / "made").exists()


def test_branches_that_meet_again_are_refused():
    parts = fitted("PHTClassifier")._model.predictor().to_parts()
    tests = parts["arrays"]["tests"]
    tests["right"][0] = tests["left"][0]
    with pytest.raises(ValueError, match="meet again"):
        Predictor.from_parts(parts)


def test_a_leaf_whose_links_point_outside_the_tree_is_refused():
    parts = fitted("PHTClassifier")._model.predictor().to_parts()
    parts["arrays"]["tests"]["left"][-1] = 10**6
    with pytest.raises(ValueError, match="points outside"):
        Predictor.from_parts(parts)


def test_a_forests_branches_that_meet_again_are_refused():
    learner = fitted("ForestClassifier", trees=2)._model
    parts = learner.to_parts()
    tests = parts["ensemble"][2]
    tests["right"][0] = tests["left"][0]
    with pytest.raises(ValueError, match="meet again"):
        type(learner).from_parts(parts)
