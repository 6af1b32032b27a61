"""What `show` prints must be the model that predicts, also after a subtree was swapped."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.tree import DecisionTreeClassifier

from stormtree import ForestClassifier, ForestRegressor, PHTClassifier
from stormtree.data.samples import Samples
from stormtree.trees import explain
from stormtree.trees.importance import importances
from stormtree.trees.predictor import Predictor
from stormtree.trees.tree import LEAF, Tree
from support import mixed_table


def swapped(**settings):
    X, y = mixed_table(100_000)
    y[:50_000] = np.where(np.sin(4 * X["noise"][:50_000]) > 0, "yes", "no")
    model = PHTClassifier(**settings).fit(X, y)
    assert model._model.trainer.summary()["swaps"]
    return model, model._model.trainer.predictor(), X[-300:]


def follow_tree(described, root, row):
    node = described["nodes"][root]
    while "feature" in node:
        cell = row[node["feature"]]
        if pd.isna(cell):
            side = node["missing"]
        else:
            holds = cell in node["among"] if "among" in node else cell <= node["at_most"]
            side = "left" if holds else "right"
        node = described["nodes"][node[side]]
    return node


def follow_json(described, row):
    """The formula of docs/pht.md."""
    node = follow_tree(described, 0, row)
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
        predictions = [
            then for tests, then in rules if all(holds(test, row) for test in tests.split(" and "))
        ]
        assert predictions == [prediction]


@pytest.mark.parametrize("new", [ForestClassifier, ForestRegressor])
def test_a_forests_json_and_rules_give_its_answers(new):
    X, y = mixed_table(3_000)
    model, key = (
        new(trees=3).fit(X, y == "yes" if new is ForestClassifier else 2.5 * (y == "yes")),
        "shares" if new is ForestClassifier else "prediction",
    )
    predictor = model._model.predictor()
    described, rules = explain.to_json(predictor), explain.rules(predictor, complete=True)
    answers, leaves = predictor.answer(Samples(X[:100]).rows(predictor.codebook.schema))
    for row, answer, leaf in zip(X[:100].to_dict("records"), answers, leaves, strict=True):
        own = [follow_tree(described, root, row)[key] for root in described["roots"]]
        np.testing.assert_allclose(np.dot(described["votes"], own), answer)
        tests = re.match(r"tree \d \(.*% of the vote\): if (.*) then ", rules[leaf])[1]
        assert all(holds(test, row) for test in tests.split(" and "))
    assert len(rules) == len(list(rules)) == model._model.summary()["leaves"]
    assert list(described["importances"]) == ["amount", "colour", "noise"]


def test_importances_are_scikit_learns_for_the_same_tree():
    X = np.random.default_rng(0).random((2_000, 3))
    y = (X[:, 0] > 0.3).astype(int) + (X[:, 1] * X[:, 2] > 0.2)
    peer = DecisionTreeClassifier(max_depth=4).fit(X, y)
    nodes = peer.tree_
    tests = np.full(nodes.node_count, LEAF)
    tests["feature"] = np.maximum(nodes.feature, -1)
    tests["left"], tests["right"] = nodes.children_left, nodes.children_right
    counts = nodes.value[:, 0] * nodes.n_node_samples[:, None]
    codebook = PHTClassifier().fit(X, y)._model.codebook
    predictor = Predictor(codebook, Tree(tests, np.zeros(0, np.uint8), counts, 0 * counts))
    np.testing.assert_allclose(importances(predictor), peer.feature_importances_)


def test_a_threshold_on_a_date_is_a_date():
    days = pd.date_range("2024-01-01", periods=100)[
        np.random.default_rng(0).integers(0, 100, 3_000)
    ]
    model = PHTClassifier(leaves="majority").fit(pd.DataFrame({"when": days}), days > "2024-02-10")
    assert all("2024-02-1" in rule for rule in model.rules())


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
