import doctest
import math
import pickle
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from contract import LearnerContract, assert_proper
from stormtree import SprintClassifier, load
from stormtree.base.errors import StormtreeError
from stormtree.base.jit import cache_folder
from stormtree.data.samples import Samples
from stormtree.estimators import sprint
from stormtree.learners.sprint import passes
from stormtree.learners.sprint.learner import Learner
from stormtree.learners.sprint.settings import Settings
from stormtree.trees.tree import NONE
from support import mixed_table


class TestSprint(LearnerContract):
    new = plain = SprintClassifier


def test_the_docstring_example_runs():
    assert tuple(doctest.testmod(sprint)) == (0, 3)


def test_the_kernels_that_hand_a_criterion_to_the_subset_search_are_cached():
    """They could not be if the criterion's address were left in their code."""
    SprintClassifier().fit(*mixed_table(100))
    cached = {path.name.split("-")[0] for path in cache_folder(Path(passes.__file__)).iterdir()}
    assert cached >= {"search", "mark"}


def build(X, y, size, report=lambda stage, share: None, threads=1, **settings):
    schema = Samples(X).schema(y, None)
    starts = range(0, len(y), size)
    batches = (Samples(X[at : at + size]).rows(schema, y[at : at + size]) for at in starts)
    return Learner.build(schema, Settings(**settings), batches, threads, report)


def files_in(folder):
    """The open ones, which have no name any more."""
    return [link for link in Path("/proc/self/fd").iterdir() if link.resolve().parent == folder]


@pytest.mark.parametrize("rows", [20_000, 50_000, 150_000])
def test_disk_batches_and_threads_do_not_change_the_tree(rows, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (X, y), spilled = mixed_table(rows), []
    X = X.assign(square=X["amount"] ** 2, whole=X["noise"].round(), other=X["noise"] * X["amount"])
    X["shade"] = X["colour"].shift()

    def report(stage, share):
        spilled.append(len(files_in(tmp_path)))

    trees = [
        build(X, y, rows, prune=False),
        build(X, y, 7_001, report, prune=False, memory=1),
        build(X, y, 1_000, threads=3, prune=False, memory=1),
    ]
    assert len({tree.fingerprint() for tree in trees}) == 1
    assert max(spilled) == 2
    assert not files_in(tmp_path)


@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError])
def test_no_temporary_file_outlives_a_build_that_is_cut_short(error, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    def report(stage, share):
        if stage == "growing level 3":
            assert files_in(tmp_path)
            raise error

    with pytest.raises(error):
        build(*mixed_table(100_000), 10_000, report, memory=1)
    assert not files_in(tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_folder_that_cannot_be_written_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))
    with pytest.raises(StormtreeError, match=r"cannot be written in .*gone.*TMPDIR"):
        SprintClassifier(memory=1).fit(*mixed_table(100_000))


def test_pruning_leaves_the_shortest_description():
    """Bottom up on the full tree, by the code lengths of docs/sprint.md."""
    rng = np.random.default_rng(0)
    X = rng.integers(0, 40, (4_000, 3)) * 1.0
    y = np.where(rng.random(len(X)) < 0.1, 2, (X[:, 0] * X[:, 1] // 150) % 3).astype(int)
    tests = SprintClassifier(prune=False).fit(X, y)._model.tree.tests

    def shortest(node, rows):
        errors = len(rows) - int(np.bincount(y[rows]).max())
        ways = (errors + 1) ** 2 * math.comb(len(rows), errors) * 2**errors
        as_leaf = 1 + math.log2(3) + math.log2(ways), [frozenset(rows)]
        if (test := tests[node])["feature"] == NONE:
            return as_leaf
        column = X[rows, test["feature"]]
        left = shortest(test["left"], rows[column <= test["threshold"]])
        right = shortest(test["right"], rows[column > test["threshold"]])
        bits = 1 + math.log2(3) + math.log2(len(set(column)) - 1) + left[0] + right[0]
        return as_leaf if as_leaf[0] <= bits + 1e-9 else (bits, left[1] + right[1])

    leaves = SprintClassifier().fit(X, y).apply(X)
    found = {frozenset(np.flatnonzero(leaves == leaf)) for leaf in set(leaves)}
    assert found == set(shortest(0, np.arange(len(X)))[1])
    assert 20 < len(found) < len(tests) // 8


def test_a_tree_thousands_of_levels_deep_does_no_harm(tmp_path):
    x = np.arange(60_000.0)
    model = SprintClassifier().fit(x[:, None], x // 30 % 2)
    assert model._model.summary()["depth"] > 1_500
    model.save(tmp_path / "model")
    assert len(load(tmp_path / "model").rules()) == 2_000
    assert (model.predict(x[:, None]) == x // 30 % 2).all()


def test_a_stored_model_answers_as_before(tmp_path):
    X, y = mixed_table(5_000)
    model = SprintClassifier(prune=False, min_samples_leaf=2).fit(X, y)
    model.save(tmp_path / "model")
    for stored in (load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert (stored.fingerprint_, stored.prune) == (model.fingerprint_, False)
        assert (stored.predict_proba(X) == model.predict_proba(X)).all()


def test_every_interface_gives_the_same_answer_even_where_classes_tie():
    X = np.random.default_rng(0).integers(0, 30, (2_000, 2)) * 1.0
    y = ["z", *np.random.default_rng(1).choice(["z", "a"], len(X) - 1)]
    model = SprintClassifier(prune=False).fit(X, y)
    served = model._model.answer(np.ascontiguousarray(X.T)).argmax(axis=1)
    expected = np.array(model._model.codebook.classes)[served]
    for table in (X, X.astype(np.float32), X.astype(int), X.tolist(), pd.DataFrame(X)):
        assert (model.predict(table) == expected).all()
        assert_proper(model.predict_proba(table))


def test_an_id_column_does_not_hide_the_signal_in_a_small_table():
    X, y = mixed_table(1_000)
    named = X.assign(name=[f"row-{number}" for number in range(len(X))])
    assert (SprintClassifier().fit(named, y).predict(named) == y).mean() > 0.93


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"prune": "maybe"}, "true or false"), ({"max_depth": 0}, "max_depth must be a whole number")],
)
def test_a_bad_setting_is_named(settings, cause):
    with pytest.raises(StormtreeError, match=cause):
        SprintClassifier(**settings).fit([[1]], [1])
