"""What `show` prints must be the model that predicts, also after a subtree was swapped."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from stormtree import PHTClassifier
from stormtree.model import explain
from stormtree.model.predictor import Predictor
from support import mixed_table


def swapped(**settings):
    X, y = mixed_table(100_000)
    y[:50_000] = np.where(np.sin(4 * X["noise"][:50_000]) > 0, "yes", "no")
    model = PHTClassifier(**settings).fit(X, y)
    assert model._model.trainer.summary()["swaps"]
    return model, model._model.trainer.predictor(), X[-300:]


def follow_json(described, row):
    """The formula of docs/pht.md."""
    node = described["nodes"][0]
    while "feature" in node:
        cell = row[node["feature"]]
        if pd.isna(cell):
            side = node["missing"]
        else:
            holds = cell in node["among"] if "among" in node else cell <= node["at_most"]
            side = "left" if holds else "right"
        node = described["nodes"][node[side]]
    inputs = [
        np.clip(
            np.nan_to_num((row[i["feature"]] - i["centre"]) * i["factor"]), -i["clip"], i["clip"]
        )
        for i in described["inputs"]
    ]
    effects = sum(np.array(table.get(row[name], 0)) for name, table in described["effects"].items())
    votes = {
        "shares": np.array(node["shares"]),
        "own": softmax(np.dot(node["own"], [*inputs, 1])),
        "shared": softmax(np.dot(described["shared"], [*inputs, 1]) + effects),
    }
    return sum(node["blend"][voter] * vote for voter, vote in votes.items())


def holds(condition, row):
    name = re.search("amount|colour|noise", condition)[0]
    if pd.isna(row[name]):
        return "missing" in condition
    code = condition.removesuffix(" (or missing)").replace(" = ", " == ")
    code = re.sub("(red|green|blue|grey)", r"'\1'", code)
    return "is missing" not in code and ("is present" in code or eval(code, dict(row)))


def test_the_json_gives_the_models_probabilities():
    model, predictor, X = swapped()
    described = explain.to_json(predictor)
    shares = np.array([follow_json(described, row) for row in X.to_dict("records")])
    np.testing.assert_allclose(
        shares[:, np.argsort(described["classes"])], model.predict_proba(X), atol=2e-3
    )


@pytest.mark.parametrize("branching", ["binary", "multiway"])
def test_exactly_one_rule_holds_for_a_row_and_it_gives_the_prediction(branching):
    model, predictor, X = swapped(leaves="majority", branching=branching)
    rules = [
        re.match(r"if (.*) then (\w+)", rule).groups()
        for rule in explain.rules(predictor, complete=True).values()
    ]
    for row, prediction in zip(X.to_dict("records"), model.predict(X), strict=True):
        verdicts = [
            then for tests, then in rules if all(holds(test, row) for test in tests.split(" and "))
        ]
        assert verdicts == [prediction]


def test_graphviz_labels_stay_text():
    kind = np.array(['say "hi"', "back\\"] * 500)
    predictor = PHTClassifier().fit({"a<b": kind}, kind)._model.trainer.predictor()
    labels = re.findall(r'label="((?:[^"\\]|\\.)*)"[],]', "\n".join(explain.dot(predictor)))
    assert len(labels) == 5
    assert any(r"say \"hi\"" in label for label in labels)


@pytest.mark.parametrize(("field", "value"), [("left", 0), ("right", 10**6), ("feature", 3)])
def test_a_stored_tree_that_points_outside_itself_is_refused(field, value):
    parts = PHTClassifier().fit(*mixed_table(3_000))._model.trainer.predictor().to_parts()
    parts["arrays"]["tests"][field][0] = value
    with pytest.raises(ValueError, match="points outside"):
        Predictor.from_parts(parts)
