"""A value means the same in whichever type, table or interface it comes."""

import csv
import io
import pickle
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum

import numpy as np
import orjson
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from stormtree import ForestClassifier, ForestRegressor, PHTClassifier, SprintClassifier, load
from stormtree.base.errors import StormtreeError
from stormtree.data.codebook import Codebook
from stormtree.data.files import DataFile
from stormtree.data.inference import infer_schema
from stormtree.data.messages import parse
from stormtree.data.samples import Samples
from stormtree.data.schema import Schema
from stormtree.learners import model_file
from stormtree.learners.registry import learner_class, preset

STREAM_CLASSIFIERS = [PHTClassifier, ForestClassifier]
CLASSIFIERS = [*STREAM_CLASSIFIERS, SprintClassifier]
FLAGS = [
    (False, True), (0, 1), (0.0, 1.0), ("0", "1"), ("0.0", "1.0"), ("False", "TRUE"),
    (np.False_, np.True_), (np.int8(0), np.float32(1)), (Decimal(0), Decimal("1.00")),
]  # fmt: skip
X = np.random.default_rng(0).random((1_200, 2))
BITS = (X[:, 0] > 0.5).astype(int)
CLEAR = np.array([[0.1, 0.5], [0.9, 0.5]])


def spelled(pair, bits=BITS):
    return [pair[bit] for bit in bits]


def served(model, records):
    """The classes that JSON messages get."""
    predictor = model._model.predictor()
    rows = parse(list(map(orjson.dumps, records)), predictor.codebook.schema, "json", False).rows
    return [predictor.codebook.classes[code] for code in predictor.answer(rows)[0].argmax(axis=1)]


def trained_on_file(path, text):
    path.write_text(text)
    schema = infer_schema(file := DataFile(path))
    model = learner_class("pht").new(schema, preset("pht"))
    for rows, _ in file.rows(schema):
        model.learn(rows)
    model_file.save(model, path.with_suffix(".model"))
    return load(path.with_suffix(".model"))


@pytest.mark.parametrize("new", CLASSIFIERS)
@pytest.mark.parametrize("learned", FLAGS[:6])
def test_a_flag_is_the_same_feature_in_every_type(new, learned):
    model = new().fit({"flag": spelled(learned)}, spelled("ab"))
    typed = [pd.array([False, True], kind) for kind in ("boolean", "Int64", "Float32")]
    typed += [pl.Series([False, True]), pa.array([0, 1]), pd.Categorical([0, 1])]
    for asked in [*FLAGS, *typed]:
        assert model.predict({"flag": asked}).tolist() == ["a", "b"]
    for asked in FLAGS if new in STREAM_CLASSIFIERS else ():
        assert [model.predict_one({"flag": cell}) for cell in asked] == ["a", "b"]
    for asked in FLAGS[:6]:
        assert served(model, [{"flag": cell} for cell in asked]) == ["a", "b"]


@pytest.mark.parametrize("new", STREAM_CLASSIFIERS)
def test_mixed_spellings_give_one_model_in_any_batches(new):
    picks = np.random.default_rng(0).integers(0, len(FLAGS), len(BITS))
    cells = [FLAGS[pick][bit] for pick, bit in zip([0, *picks[1:]], BITS, strict=True)]
    records, fingerprints = [{"flag": cell} for cell in cells], set()
    for size in (1, 7, len(cells)):
        model = new().partial_fit(records[:1], cells[:1])
        for at in range(1, len(cells), size):
            model.partial_fit(records[at : at + size], cells[at : at + size])
        assert len(model.classes_) == 2
        fingerprints.add(model.fingerprint_)
    assert len(fingerprints) == 1


def test_a_stored_model_that_tells_synonyms_apart_still_does():
    schema = Schema(("flag",), ("categorical",), "y", order=("flag",))
    stored = Codebook(schema).to_json() | {"categories": [["1", "true", "false"]]}
    codebook = Codebook.from_json(stored | {"classes": ["true", "1", "false"]})
    rows = Samples({"flag": [1, True, 0]}).rows(schema)
    assert codebook.encode(rows).tolist() == [[0, 1, 2]]
    assert codebook.class_keys() == ["true", "1", "false"]


@pytest.mark.parametrize("new", STREAM_CLASSIFIERS)
@pytest.mark.parametrize("other", FLAGS[1:])
def test_classes_and_their_weights_are_named_in_any_type(new, other):
    y = np.arange(1_200) % 4 == 0
    model = new(classweights={other[1]: 20}).partial_fit(np.zeros((len(y), 1)), y, classes=other)
    assert model.classes_.tolist() == [False, True]
    assert model.predict([[0]])[0]


class Size(Enum):
    SMALL, LARGE = "s", "l"


@pytest.mark.parametrize("new", CLASSIFIERS)
@pytest.mark.parametrize(
    "pair",
    [
        (" low", "high "), ("1.0", "True!"), (Decimal("0.10"), Decimal("2.50")), (b"a", b"b"),
        (2**70, 2**70 + 1), (date(2024, 1, 1), date(2025, 1, 1)), tuple(Size), (1, "a"),
        (timedelta(1), timedelta(2)), (np.float32(0.1), np.float32(0.2)),
    ],
)  # fmt: skip
def test_predictions_equal_the_labels_given(new, pair):
    y = spelled(pair)
    for labels in (y, pd.Series(y)):
        model = pickle.loads(pickle.dumps(new().fit(X, labels)))
        assert model.predict(CLEAR).tolist() == list(pair)
        assert model.score(X, labels) > 0.95
    if new in STREAM_CLASSIFIERS:
        assert np.mean(new().test_then_train(X, y) == np.array(y, object)) > 0.8
        model = new()
        for (x, _), label in zip(X[:400], y, strict=False):
            model.learn_one({"x": x}, label)
        assert model.predict_one({"x": 0.99}) == pair[1]
        assert model.predict_proba_one({"x": 0.99}).keys() == set(pair)


@pytest.mark.parametrize("new", CLASSIFIERS)
@pytest.mark.parametrize("pair", [(" low", "high "), ("EU", "NA"), (False, True)])
def test_labels_outlast_a_model_file(new, pair, tmp_path):
    new().fit(X, np.array(spelled(pair))).save(tmp_path / "model")
    assert load(tmp_path / "model").predict(CLEAR).tolist() == list(pair)


def test_a_model_from_a_file_takes_pythons_values(tmp_path):
    table = pd.DataFrame({"member": BITS == 1, "land": "NA", "y": BITS})
    table.loc[::2, "land"] = "DE"
    model = trained_on_file(tmp_path / "rows.csv", table.to_csv(index=False))
    y = table.pop("y")
    assert model.feature_names_in_.tolist() == ["member", "land"]
    assert model.score(table.astype({"member": float}), y == 1) == 1
    assert (model.partial_fit(table, y).predict(table) == y).all()
    assert model._model.codebook.texts()[1] == ["DE"]  # To this model, NA is missing.


@pytest.mark.parametrize("new", CLASSIFIERS)
def test_a_typed_source_is_believed_through_every_interface(new, tmp_path):
    cells = np.random.default_rng(0).choice(np.array(["NA", "DE", None]), 1_200).tolist()
    y = [cell or "none" for cell in cells]
    typed = pd.Series(cells), pd.Categorical(cells), pa.array(cells), pl.Series(cells)
    models = [new().fit({"land": column}, pd.Series(y)) for column in typed]
    assert len({model.fingerprint_ for model in models}) == 1
    models[0].save(tmp_path / "model")
    model = load(tmp_path / "model")
    records = [{"land": cell} for cell in ("NA", "DE", None, "", "?", float("nan"))]
    expected = ["NA", "DE", *["none"] * 4]
    assert model.predict(records).tolist() == served(model, records) == expected
    assert new is SprintClassifier or list(map(model.predict_one, records)) == expected


def test_durations_times_and_decimals_are_numbers():
    spans = [timedelta(milliseconds=1.5), None, timedelta(hours=2)]
    columns = [spans, pd.Series(spans), pl.Series(spans), pd.to_timedelta(spans).as_unit("ns")]
    columns += [np.array(spans, "m8[us]"), list(np.array(spans, "m8[ns]"))]
    clock = [time(microsecond=1_500), None, time(2)]
    decimals = [Decimal("1.5"), None, Decimal(7_200_000)]
    for column in (*columns, clock, pl.Series(clock), decimals, pa.array(decimals)):
        samples = Samples({"stay": column})
        values = samples.rows(samples.schema([], None)).values
        np.testing.assert_array_equal(values, [[1.5, np.nan, 7_200_000]])
    hours = np.arange(1_200) % 10
    model = ForestRegressor().fit({"stay": hours.astype("m8[h]")}, hours.astype("m8[s]"))
    for cell in (timedelta(hours=7), pd.Timedelta("7h"), np.timedelta64(420, "m"), 25_200_000):
        assert model.predict_one({"stay": cell}) == pytest.approx(7_000, abs=200)


def test_intervals_and_periods_are_categories():
    months = pd.PeriodIndex(spelled(["2024-01", "2024-02"]), freq="M")
    for column in (pd.cut(X[:, 0], [0, 0.5, 1]), months):
        table = pd.DataFrame({"group": column})
        assert SprintClassifier().fit(table, BITS).score(table.to_dict("records"), BITS) == 1


@pytest.mark.parametrize("size", [1, 50, 1_200])
def test_rows_of_text_learn_as_their_file_does(size, tmp_path):
    late = np.arange(len(X)) > 70
    table = pd.DataFrame({
        "share": X[:, 0],
        "age": (X[:, 1] * 90).astype(int),
        "doors": np.where(late & (X[:, 1] > 0.7), "5more", (2 + BITS).astype(str)),
        "zip": np.where(late & (X[:, 1] < 0.3), "01234", "90210"),
        "debt": np.where(late, X[:, 1].round(2).astype(str), "-"),
        "y": spelled(["no", "yes"]),
    })  # fmt: skip
    text = table.to_csv(index=False)
    records, model = list(csv.DictReader(io.StringIO(text))), PHTClassifier()
    y = [record.pop("y") for record in records]
    for at in range(0, len(y), size):
        if size == 1:
            model.predict_one(records[at])
            model.learn_one(records[at], y[at])
        else:
            model.partial_fit(records[at : at + size], y[at : at + size])
    assert model.fingerprint_ == trained_on_file(tmp_path / "rows.csv", text).fingerprint_
    with pytest.raises(StormtreeError, match="column 'share': 'much' is not a number"):
        model.learn_one({"share": "much"}, "no")


def test_where_numbers_have_a_type_whole_numbers_as_text_are_codes():
    table = pd.DataFrame({"shop": (X[:, 0] * 99).astype(int), "price": X[:, 1]}).astype(str)
    table["count"] = 1
    for form in (table, pl.from_pandas(table), table.to_dict("records"), table.to_numpy()):
        assert Samples(form).schema(BITS, None).kinds == ("categorical", "numeric", "numeric")


@pytest.mark.parametrize("new", [*CLASSIFIERS, ForestRegressor])
def test_rows_with_none_of_the_models_columns_are_refused(new):
    model, other = new().fit({"income": X[:, 0]}, BITS), {"id": 1, "salary": 0.7}
    calls = [lambda: model.predict([{"income": 1}, other])]
    if new is not SprintClassifier:
        calls += [lambda: model.predict_one(other), lambda: model.learn_one(other, 1)]
        calls += [lambda: model.partial_fit([other], [1])]
    for call in calls:
        with pytest.raises(StormtreeError, match="none of the model's columns income; it has sal"):
            call()
    assert len(model.predict([{}, {"id": 1}, other | {"income": None}])) == 3


@pytest.mark.parametrize("new", [*CLASSIFIERS, ForestRegressor])
def test_sparse_and_masked_arrays_mean_their_dense_ones(new):
    dense = np.where(X > 0.4, X, 0)
    forms = dense, sparse.csr_array(dense), sparse.coo_matrix(dense)
    assert len({new().fit(form, BITS).fingerprint_ for form in forms}) == 1
    forms = np.ma.masked_equal(dense, 0), np.where(dense, dense, np.nan)
    assert len({new().fit(form, BITS).fingerprint_ for form in forms}) == 1
    with pytest.raises(StormtreeError, match="give it in batches"):
        new().fit(sparse.csr_array((1_000_000, 1_000)), BITS)
