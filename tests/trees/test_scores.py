"""The running scores, against scikit-learn's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from stormtree.base.packing import pack, unpack
from stormtree.data.schema import NUMERIC, Schema
from stormtree.jobs.serving.thresholds import choose
from stormtree.trees.curves import RECENT_ROWS, Trend
from stormtree.trees.scoreboard import Scoreboard
from stormtree.trees.scores import Errors, Scores


def in_pieces(scores, seed, *arrays):
    """Add the rows in uneven batches, with a save and a load after each."""
    cuts = np.sort(np.random.default_rng(seed).integers(0, len(arrays[0]), 5))
    for piece in zip(*(np.split(array, cuts) for array in arrays), strict=True):
        scores.add(*piece)
        scores = type(scores)().restore(unpack(pack(scores.to_parts())))
    return scores


@pytest.mark.parametrize(("seed", "classes"), [(0, 2), (1, 3), (2, 6)])
def test_a_classifier_is_scored_as_scikit_learn_does(seed, classes):
    rng = np.random.default_rng(seed)
    labels = np.minimum(rng.geometric(0.7, 20_000) - 1, classes - 1).astype(np.int32)
    shares = np.exp(rng.normal(size=(len(labels), classes)) + 2 * np.eye(classes)[labels])
    shares /= shares.sum(axis=1, keepdims=True)
    predictions, names = shares.argmax(axis=1), list("abcdef")[:classes]
    found = in_pieces(Scores(), seed, predictions, labels, shares).to_json(names)
    assert found["accuracy"] == metrics.accuracy_score(labels, predictions)
    assert found["recent_accuracy"] == np.mean((labels == predictions)[-RECENT_ROWS:])
    assert found["kappa"] == pytest.approx(metrics.cohen_kappa_score(labels, predictions))
    assert found["repeat_last_label"] == np.sum(labels[1:] == labels[:-1]) / len(labels)
    matrix = [[found["confusion"][truth].get(guess, 0) for guess in names] for truth in names]
    assert matrix == metrics.confusion_matrix(labels, predictions).tolist()
    precision, recall, _, rows = metrics.precision_recall_fscore_support(
        labels, predictions, average=None
    )
    for code, name in enumerate(names):
        area = metrics.average_precision_score(labels == code, shares[:, code])
        expected = [rows[code], precision[code], recall[code], pytest.approx(area, abs=0.003)]
        assert list(found["classes"][name].values()) == expected
    assert found["pr_auc"] == found["classes"][found["pr_auc_class"]]["pr_auc"]
    assert found["pr_auc_class"] == names[-1]


def test_what_cannot_be_known_is_not_a_number():
    scores = Scores()
    assert scores.to_json() == {"rows": 0, "accuracy": None}
    scores.add(np.array([-1, 0, 0]), np.array([0, 0, 1]))
    found = scores.to_json([True, 7])
    assert found["classes"]["7"] == {"rows": 1, "precision": None, "recall": 0, "pr_auc": None}
    assert (found["classes"]["true"]["recall"], "pr_auc" in found) == (0.5, False)


def test_a_regression_is_scored_as_scikit_learn_does():
    predictions, labels = np.random.default_rng(0).normal(size=(2, 9_000))
    found = in_pieces(Errors(), 0, predictions, labels).to_json()
    assert found["mae"] == pytest.approx(metrics.mean_absolute_error(labels, predictions))
    assert found["rmse"] == pytest.approx(metrics.root_mean_squared_error(labels, predictions))
    assert found["repeat_last_label_mae"] == pytest.approx(
        np.abs(np.diff(labels, prepend=0)).mean()
    )


@given(st.lists(st.integers(0, 40_000), min_size=1, max_size=5))
def test_a_trend_has_the_mean_of_each_span(sizes):
    figures, trend = np.random.default_rng(0).random(sum(sizes)), Trend()
    for piece in np.split(figures, np.cumsum(sizes)):
        trend.add(piece)
    start = 0
    for stop, mean in trend.points():
        assert mean == pytest.approx(figures[start:stop].mean())
        start = stop
    assert start == len(figures)
    assert len(trend.points()) <= 256


def test_served_answers_are_scored_by_name_whatever_their_codes():
    board = Scoreboard(Schema(("x",), (NUMERIC,), "y"))
    shares = np.array([[0.9, 0.1], [0.2, 0.8]])
    board.add([1, 0], np.array([0, 1]), shares, ["0", "1.0"], np.array([1, 0]))
    assert board.to_json()["accuracy"] == 1
    answers = [
        b'{"prediction":0,"probabilities":{"0":0.7,"1":0.3}}',
        b'{"prediction":2,"probabilities":{"2":0.9,"0":0.1,"1":0}}',
    ]
    board.add_answers(answers, [b'"1"', b"2.0"])
    found = board.to_json()
    assert found["accuracy"] == 3 / 4
    assert found["confusion"] == {"1": {"1": 1, "0": 1}, "0": {"0": 1}, "2": {"2": 1}}
    assert [figures["pr_auc"] for figures in found["classes"].values()] == [1, 1, 1]


def test_a_threshold_holds_in_both_directions():
    shares = np.array([[0.7, 0.1, 0.2], [0.1, 0.3, 0.6], [0.8, 0.1, 0.1]])
    assert choose(shares, None, None).tolist() == [0, 2, 0]
    assert choose(shares, 0.2, 2).tolist() == [2, 2, 0]
    assert choose(shares, 0.9, 2).tolist() == [0, 1, 0]


def test_classes_that_have_gone_make_room_and_their_rows_stay_counted():
    board = Scoreboard(Schema(("x",), (NUMERIC,), "y"))
    for generation in range(600):
        classes, predicted = [f"a{generation}", f"b{generation}"], np.array([0, 0, 1, 1])
        board.add(classes, predicted, np.eye(2)[predicted], classes, np.array([0, 0, 1, 0]))
    found = board.to_json()
    assert (found["rows"], found["accuracy"]) == (2_400, 0.75)
    assert found["kappa"] == pytest.approx(0.75, abs=0.01)
    assert found["confusion"]["a599"] == {"a599": 2, "b599": 1}
    assert len(found["classes"]) <= 32
