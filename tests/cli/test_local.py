import io
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score

from stormtree import PHTClassifier, load
from support import in_process, in_process_json, mixed_table, stormtree, stormtree_json


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    X, y = mixed_table(150_000)  # more than one chunk of the reader
    X.assign(label=y).rename_axis("id").to_csv(folder / "rows.csv")
    details = stormtree_json("train", folder / "rows.csv", "--save", folder / "model")
    return folder, X, y, details


def test_the_command_line_and_python_learn_the_same_model(trained):
    folder, X, y, details = trained
    assert details["rows"] == len(y)
    assert details["fingerprint"] == PHTClassifier().fit(X, y).fingerprint_
    assert details["fingerprint"] == load(folder / "model").fingerprint_


@pytest.mark.parametrize("delay", [0, 1_000, 100_000])
def test_evaluate_scores_what_test_then_train_predicts(trained, delay):
    folder, X, y, _ = trained
    predicted = PHTClassifier().test_then_train(X, y, delay=delay).astype(str)
    scores = in_process_json("evaluate", folder / "rows.csv", "--delay", delay)
    predicted, scored = predicted[delay + 1 :], y[delay + 1 :]
    assert scores["accuracy"] == np.mean(predicted == scored)
    assert scores["kappa"] == pytest.approx(cohen_kappa_score(predicted, scored))
    assert scores["repeat_last_label"] == np.mean(scored == y[: -delay - 1])


def test_predict_matches_columns_by_name_and_needs_no_label(trained):
    folder, X, _, _ = trained
    rows = X[:500][["noise", "colour", "amount"]].rename_axis("id").to_csv()
    output = stormtree("predict", folder / "model", "-", "--explain", stdin=rows).stdout
    table = pd.read_csv(io.StringIO(output))
    assert table["id"].tolist() == list(range(500))
    assert (table["prediction"] == load(folder / "model").predict(X[:500])).all()
    assert np.allclose(table["p(yes)"] + table["p(no)"], 1)
    assert table["rule"].str.startswith("if ").all()


def test_show_has_four_formats(trained):
    folder, _, _, details = trained
    shown = {
        form: in_process("show", folder / "model", "--format", form)
        for form in ("rules", "nodes", "dot", "json")
    }
    leaves = details["leaves"]
    assert len(shown["rules"].splitlines()) == shown["nodes"].count(",tleaf,") == leaves
    assert (
        shown["dot"].count(" -> ") + 1 == len(json.loads(shown["json"])["nodes"]) == 2 * leaves - 1
    )


@pytest.mark.parametrize("name", ["agrawal", "hyperplane", "rbf", "sea"])
def test_generated_streams_are_seeded_learnable_and_drift(name):
    rows = stormtree("generate", name, "--rows", 30_000, "--seed", 3).stdout
    assert rows == in_process("generate", name, "--rows", 30_000, "--seed", 3)
    X = pd.read_csv(io.StringIO(rows))
    y = X.pop("class")
    early = PHTClassifier().fit(X[:5_000], y[:5_000])
    assert len(y) == 30_000
    assert early.score(X[5_000:7_000], y[5_000:7_000]) > early.score(X[-5_000:], y[-5_000:]) + 0.02


def test_rows_without_a_label_are_counted():
    details = stormtree_json("train", "-", stdin="x,y\n1,a\n2,\n3,b\n")
    assert (details["rows"], details["rows_without_label"]) == (2, 1)


def test_a_formula_in_the_data_stays_text_in_the_output(tmp_path):
    (tmp_path / "a.csv").write_text("id,x,y\n@sum,1,=1+1\n-5,1,=1+1\n")
    in_process("train", tmp_path / "a.csv", "--save", tmp_path / "model")
    output = in_process("predict", tmp_path / "model", tmp_path / "a.csv")
    assert output.splitlines()[1:] == ["'@sum,'=1+1,1.0", "-5,'=1+1,1.0"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["train", "nowhere.csv"], "nowhere.csv: no such file"),
        (["train", "-", "--set", "windowsize=big"], "windowsize must be a whole number"),
        (["train", "-", "--set", "window=5"], "unknown setting 'window'"),
        (["train", "-", "--save", "/no/such/folder/model"], "its folder does not exist"),
        (["generate", "nothing"], "unknown stream 'nothing'"),
        (["show", __file__], "is not a stormtree model"),
    ],
)
def test_an_error_names_its_cause(arguments, cause):
    assert cause in stormtree(*arguments, stdin="x,y\n1,a\n", check=False).stderr
