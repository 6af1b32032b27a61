"""The model files and node tables that a release wrote must open whole."""

import json
import unicodedata

import numpy as np
import pandas as pd
import pytest

from formats.samples import for_each, learn, predict, run_json, samples_with
from formats.write_samples import ACCENTED, HERE, TWINS, Orders, format_of, write_rows
from stormtree import load
from stormtree.base.errors import StormtreeError
from stormtree.base.migrations import FORMAT
from support import mixed_table

FILES = samples_with(".model")
DECOMPOSED, COMPOSED = TWINS[:2]


def respelled(*names):
    """Format 1 learned these files' categories in spellings that change when they are opened."""
    return [s for s in FILES if s.name in names and format_of(s.file(".model")) < 3]


def test_each_format_has_a_sample():
    found = {
        (format_of(path), type(load(path)).__name__) for path in (s.file(".model") for s in FILES)
    }
    estimators = ("PHTClassifier", "SprintClassifier", "ForestClassifier", "ForestRegressor")
    later = {(version, name) for version in range(2, FORMAT + 1) for name in estimators}
    assert found == {(1, "PHTClassifier"), *later}


@for_each([sample for sample in FILES if sample not in respelled("twins")])
def test_a_file_answers_as_it_did(sample, tmp_path):
    report = sample.report
    assert predict(sample.file(".model"), report["probes"], tmp_path) == report["answers"]


@for_each(samples_with(".csv"))
def test_a_node_table_answers_as_it_did(sample, tmp_path):
    report = sample.report
    assert predict(sample.file(".csv"), report["probes"], tmp_path) == report["answers"]


# A fingerprint covers the spelling of categories, so respelling changes it.
@for_each([sample for sample in FILES if sample not in respelled("accents", "majority", "twins")])
def test_a_file_keeps_its_fingerprint_and_learns_on_as_its_release_did(sample):
    model = load(sample.file(".model"))
    assert model.fingerprint_ == sample.report["fingerprint"]
    if hasattr(model, "partial_fit"):
        learn(model, sample.further_rows)
        assert model.fingerprint_ == sample.report["further_fingerprint"]


@for_each(FILES)
def test_a_file_is_the_same_model_once_it_is_saved_in_todays_format(sample, tmp_path):
    model, path = load(sample.file(".model")), tmp_path / "again.model"
    model.save(path)
    again = load(path)
    assert format_of(path) == FORMAT
    assert (again.fingerprint_, again.get_params()) == (model.fingerprint_, model.get_params())


@for_each(respelled("accents", "majority"))
def test_a_respelled_model_is_the_one_that_its_rows_give_today(sample, tmp_path):
    seed, leaves = {"accents": (6, "adaptive"), "majority": (9, "majority")}[sample.name]
    rows = Orders(seed, ACCENTED).take(sample.report["rows"])
    model, path = load(sample.file(".model")), tmp_path / "fresh.model"
    settings = ["--set", "windowsize=500", "--set", f"leaves={leaves}"]
    run_json("train", write_rows(tmp_path / "rows.jsonl", rows), "--save", path, *settings)
    fresh = load(path)
    assert model.fingerprint_ == fresh.fingerprint_
    further = sample.further_rows
    assert learn(model, further).fingerprint_ == learn(fresh, further).fingerprint_


@for_each(respelled("accents"))
def test_a_respelled_category_is_known_in_either_spelling(sample, tmp_path):
    probes = [
        row | {"city": unicodedata.normalize("NFC", row["city"]).replace("\xa0", " ")}
        for row in sample.report["probes"]
    ]
    assert probes != sample.report["probes"]
    assert predict(sample.file(".model"), probes, tmp_path) == sample.report["answers"]


@for_each(respelled("twins"))
def test_two_spellings_of_one_category_become_the_composed_one(sample, tmp_path):
    path, probes = sample.file(".model"), sample.report["probes"]

    def answers_with(spelling):
        rows = [row | {"city": spelling} if row["city"] == DECOMPOSED else row for row in probes]
        return predict(path, rows, tmp_path)

    assert answers_with(DECOMPOSED) == answers_with(COMPOSED) != sample.report["answers"]
    # What was learned of the other spelling is kept, under a name that tells its code.
    cities = dict.fromkeys(row["city"] for row in Orders(7, TWINS).take(100))
    kept = f"{COMPOSED} (spelling {list(cities).index(DECOMPOSED)})"
    assert answers_with(kept) == sample.report["answers"]
    further = sample.further_rows
    composed = [row | {"city": unicodedata.normalize("NFC", row["city"])} for row in further]
    assert learn(load(path), further).fingerprint_ == learn(load(path), composed).fingerprint_


def test_a_file_of_a_later_format_is_refused(tmp_path):
    stored, path = FILES[0].file(".model").read_bytes(), tmp_path / "later.model"
    path.write_bytes(stored[:10] + (FORMAT + 1).to_bytes(2) + stored[12:])
    with pytest.raises(StormtreeError, match=f"has format {FORMAT + 1}.*upgrade it"):
        load(path)


@pytest.mark.parametrize("name", ["1", "2-pht", "2-forest", "2-sprint"])
def test_a_model_of_a_table_with_gaps_answers_as_it_did_and_goes_on_learning(name):
    """These files learned `mixed_table`. One probe has a missing value and an unknown category."""
    path = HERE / "mixed_table" / f"{name}.model"
    expected, model = json.loads(path.with_suffix(".json").read_text()), load(path)
    np.testing.assert_allclose(model.predict_proba(expected["rows"]), expected["probabilities"])
    X, y = mixed_table(5_000, seed=1)
    if hasattr(model, "partial_fit"):
        model.partial_fit(X, y)
    assert model.score(X, y) > 0.9


@pytest.mark.parametrize("name", ["2-pht", "2-forest"])
def test_a_model_that_its_release_wore_out_recovers(name):
    """These files learned 6,000 merchants and 60 junk labels, with weights of 1,000."""
    model, rng = load(HERE / "worn" / f"{name}.model"), np.random.default_rng(0)
    assert model.predict([{"merchant": "m0", "x": x} for x in (0.2, 0.8)]).tolist() == ["no", "yes"]
    merchant = rng.integers(0, 20, 70_000)
    X = pd.DataFrame({"merchant": np.char.add("new", merchant.astype(str)), "x": 0.2})
    y = np.where(merchant % 2, "yes", "no")
    assert model.partial_fit(X[:20_000], y[:20_000], sample_weight=1_000).score(X, y) == 1
    assert model.partial_fit(X[20_000:], y[20_000:]).classes_.tolist() == ["no", "yes"]
    assert len(model._model.codebook.categories[0]) < 100
