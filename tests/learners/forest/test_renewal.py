"""The paper's steps, and what the default adds to them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stormtree import ForestClassifier, ForestRegressor
from stormtree.base.packing import pack, unpack
from stormtree.data.generators import generate
from stormtree.jobs.training.forest_scheduler import Dealer
from stormtree.learners.driver import drive
from stormtree.learners.forest.growing import grow_candidates
from stormtree.learners.forest.renewal import renewed
from stormtree.learners.forest.settings import SELECTIONS
from stormtree.learners.forest.shard import Grove
from stormtree.learners.pool import WorkerPool
from stormtree.trees.predictor import Predictor
from support import mixed_table

PAPER = {"rule": "paper", "trees": 10, "period": 1_000, "lag": 0}


def stream(name, rows, **options):
    X = pd.concat(map(pd.DataFrame, generate(name, rows, **options)), ignore_index=True)
    return X, X.pop(X.columns[-1]).to_numpy()


def forest_of(model):
    return model._model.forest


def serials(model):
    return set(forest_of(model).stand.members["serial"].tolist())


def each_tree(model, X):
    """(trees, rows): every tree's own class code or number, by the predictor."""
    whole = model._model.predictor()
    values = np.ascontiguousarray(X.to_numpy().T)
    answers = np.array(
        [
            Predictor(whole.codebook, whole.tree, None, root[None]).answer_values(values)[0]
            for root in whole.roots
        ]
    )
    return answers[..., 0] if whole.codebook.schema.regression else answers.argmax(axis=2)


def codes(model, y):
    return np.array([model._model.codebook.classes.index(label) for label in y])


@pytest.mark.parametrize("threshold", [0, 0.4])
def test_the_papers_rule_votes_by_majority_and_stores_only_rows_of_low_margin(threshold):
    X, y = stream("rbf", 1_900, drift_every=0)
    model = ForestClassifier(**PAPER, selection="buffer", margin=threshold).fit(
        X[:1_000], y[:1_000]
    )
    ballots = (each_tree(model, X[1_000:])[..., None] == np.arange(5)).sum(axis=0)
    shares = model._model.answer(np.ascontiguousarray(X[1_000:].to_numpy().T))
    np.testing.assert_allclose(shares, ballots / 10)
    own = np.arange(5) == codes(model, y[1_000:])[:, None]
    margins = (ballots[own] - (ballots * ~own).max(axis=1)) / 10
    _, kept = forest_of(model.partial_fit(X[1_000:], y[1_000:])).buffer.rows()
    assert 0 < len(kept) < 600
    assert kept["row"].tolist() == (1_000 + np.flatnonzero(margins <= threshold)).tolist()


@pytest.mark.parametrize("prune", [0, 0.2, 1])
def test_the_least_accurate_trees_make_way_for_as_many_as_the_hard_share_asks(prune):
    X, y = stream("hyperplane", 2_000)
    model = ForestClassifier(**PAPER, prune=prune).fit(X[:1_000], y[:1_000])
    old = forest_of(model).stand.members["serial"].copy()
    right = each_tree(model, X[1_000:]) == codes(model, y[1_000:])
    hard_share = np.mean(right.mean(axis=0) <= 0.5)
    stayed = np.isin(old, list(serials(model.partial_fit(X[1_000:], y[1_000:]))))
    assert len(serials(model)) == 10
    assert (~stayed).sum() == np.ceil(10 * min(prune, hard_share))
    assert right[~stayed].sum(axis=1).max(initial=0) <= right[stayed].sum(axis=1).min()
    assert forest_of(model).buffer.held == 0


def test_the_papers_regression_drops_the_trees_that_stray_most_from_the_mean():
    X, y = stream("friedman", 2_000)
    model = ForestRegressor(**PAPER, prune=0.3, margin=1).fit(X[:1_000], y[:1_000])
    old, answers = forest_of(model).stand.members["serial"].copy(), each_tree(model, X[1_000:])
    np.testing.assert_allclose(model.predict(X[1_000:]), answers.mean(axis=0))
    straying = (answers - answers.mean(axis=0)).std(axis=1)
    model.partial_fit(X[1_000:], y[1_000:])
    assert set(old) - serials(model) == set(old[np.argsort(straying)[-3:]])


@pytest.mark.parametrize("selection", SELECTIONS)
def test_the_best_candidates_by_each_measure_join(selection):
    X, y = stream("hyperplane", 2_000)
    options = PAPER | {"lag": 10, "candidates": 4, "selection": selection}
    forest = forest_of(ForestClassifier(**options).fit(X, y))
    order, sample = forest.order, forest.order.sample
    candidates = list(grow_candidates(order, range(order.candidates)))
    assert len(order.hard) == (1_000 if selection == "period" else order.hard.sum())
    for tree in candidates:
        found, _ = Grove(WorkerPool(1)).run(
            pack((sample.values, None)), [0], [(0, *tree[2:4])], [], False
        )
        right = tree.leaves[found[0], 1:].argmax(axis=1) == sample.targets
        margins = 2.0 * right - 1
        expected = (
            margins.mean() / max(margins.var(), 1e-9) if selection == "margin" else right.mean()
        )
        assert tree.score == pytest.approx(expected)
    joined = renewed(forest.stand, order, candidates, forest.buffer, WorkerPool(1)).members[
        "serial"
    ]
    scores = np.array([tree.score for tree in candidates])
    chosen = np.isin([tree.serial for tree in candidates], joined)
    assert 4 * chosen.sum() == len(candidates) > 0
    assert scores[chosen].min() >= scores[~chosen].max()


@pytest.mark.parametrize("threads", [1, 2])
def test_new_trees_join_exactly_lag_rows_after_the_period(threads):
    X, y = stream("sea", 2_300, drift_every=0)
    model = ForestClassifier(period=1_000, lag=300, n_jobs=threads).fit(X[:2_000], y[:2_000])
    before = serials(model)
    assert serials(model.partial_fit(X[2_000:-1], y[2_000:-1])) == before
    assert len(serials(model.partial_fit(X[-1:], y[-1:])) - before) == 16


def test_the_default_does_not_learn_the_noise_that_the_papers_rule_does():
    X, y = stream("sea", 30_000, drift_every=0)
    literal = ForestClassifier(rule="paper", period=2_000, selection="buffer")
    default, paper = (
        np.mean((model.test_then_train(X, y) == y)[-10_000:])
        for model in (ForestClassifier(), literal)
    )
    assert default > 0.875
    assert paper < default - 0.02


def test_weights_undo_the_favour_to_hard_rows():
    chance = np.random.default_rng(0)
    y = chance.random(30_000) < 0.1
    buffer = forest_of(ForestClassifier().fit(np.zeros((len(y), 1)), y)).buffer
    _, kept = buffer.rows()
    rare = y[kept["row"]]
    assert len(kept) == 3_000
    assert rare.mean() > 0.17
    assert np.average(rare, weights=buffer.weights(kept)) == pytest.approx(0.1, abs=0.015)


def test_a_drift_is_noticed_once_and_soon_made_good():
    X, y = mixed_table(24_000, drift_at=20_500)
    model = ForestClassifier().fit(X[:22_000], y[:22_000])
    assert model._model.summary()["drifts"] == 1
    assert model.score(X[22_000:], y[22_000:]) > 0.92


@pytest.mark.parametrize("trees", [5, 50])
def test_a_retuned_forest_has_its_new_size_after_the_next_renewal(trees):
    X, y = mixed_table(5_000)
    model = (
        ForestClassifier().fit(X[:3_500], y[:3_500]).set_params(trees=trees, period=500, prune=0)
    )
    assert len(serials(model.partial_fit(X[3_500:], y[3_500:]))) == trees
    assert model.score(X, y) > 0.92


def learn_by_errands(forest, values, labels, tasks, batch_rows):
    """What ForestBolt and the TreesBolts do, with tuples packed as on Storm. Counts the trips."""
    dealer, groves = Dealer(forest, tasks), [Grove(WorkerPool(1)) for _ in range(tasks)]

    trips = []

    def answer(request):
        trips.append(request)
        pairs = zip(groves, unpack(pack(request.arguments)), strict=True)
        return [unpack(pack(grove.run(*arguments))) for grove, arguments in pairs]

    batches = (slice(start, start + batch_rows) for start in range(0, len(labels), batch_rows))
    for rows in batches:
        drive(dealer.learn(values[:, rows], labels[rows]), answer)
        drive(dealer.use_pause(), answer)
    return len(trips)


def test_a_period_takes_one_round_trip():
    X, y = mixed_table(12_000)
    model = ForestClassifier(trees=4, period=500, lag=200).fit(X[:2_000], y[:2_000])
    rows = model._model.codebook.encode_to_learn(model._typed(X[2_000:], y[2_000:])[1])
    assert 20 <= learn_by_errands(model._model.forest, *rows, tasks=2, batch_rows=10_000) <= 22


@settings(max_examples=20)
@given(
    options=st.fixed_dictionaries(
        {
            "trees": st.integers(1, 6),
            "period": st.integers(10, 400),
            "lag": st.sampled_from([0, 1, 50, 10_000]),
            "prune": st.sampled_from([0, 0.3, 1]),
            "margin": st.sampled_from([-1, 0, 1]),
            "selection": st.sampled_from(SELECTIONS),
            "rule": st.sampled_from(["sampled", "paper"]),
            "buffer": st.integers(10, 500),
        }
    ),
    regression=st.booleans(),
    cut=st.integers(1, 1_199),
    deal=st.tuples(st.integers(1, 4), st.sampled_from([7, 130, 1_200])),
)
def test_any_settings_give_one_model_across_a_restart_and_any_deal(options, regression, cut, deal):
    X, y = mixed_table(1_200, drift_at=700)
    y = (y == "yes") + X["noise"].fillna(0).to_numpy() if regression else y
    new = ForestRegressor if regression else ForestClassifier
    whole, first = new(**options).fit(X, y), new(**options).fit(X[:cut], y[:cut])
    resumed = type(first._model).from_parts(unpack(pack(first._model.to_parts())))
    rows = first._typed(X[cut:], y[cut:])[1]
    learn_by_errands(resumed.forest, *resumed.codebook.encode_to_learn(rows), *deal)
    assert resumed.fingerprint() == whole.fingerprint_
    assert np.isfinite(whole._answer(X)).all()
