"""The learner's counts, against recounts from its window, and its behaviour under drift."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stormtree import PHTClassifier
from stormtree.base.packing import pack, unpack
from stormtree.data.rows import fixed_point
from stormtree.data.schema import CATEGORICAL, NUMERIC, Schema
from stormtree.learners.pht.learner import Learner
from stormtree.learners.pht.settings import PRESETS
from stormtree.trees.tree import NONE
from support import mixed_table

SCHEMA = Schema(tuple("abcde"), (NUMERIC, CATEGORICAL, NUMERIC, CATEGORICAL, NUMERIC), "y")

settings = st.builds(
    lambda preset, changes: PRESETS[preset].changed(changes),
    st.sampled_from(list(PRESETS)),
    st.fixed_dictionaries(
        {
            "windowsize": st.sampled_from([10, 300, 2_000, 10**6]),
            "nmin": st.sampled_from([1, 30]),
            "tau": st.sampled_from([0.3, 5]),
            "delta": st.just(0.1),
            "checkinterval": st.sampled_from([50, 300]),
            "validityinterval": st.sampled_from([100, 1_000]),
            "testsamples": st.sampled_from([10, 200]),
            "memory": st.sampled_from([1, 256]),
        },
        optional={
            "forgetting": st.sampled_from(["drift", "always", "never"]),
            "refill": st.sampled_from(["on", "off"]),
            "branching": st.sampled_from(["auto", "binary", "multiway"]),
        },
    ),
)


def stream(seed, chosen):
    """New codes and classes, missing values, a 0/1 column that turns numeric, and two drifts."""
    rows = min(4_000, 50 * chosen.windowsize)  # A tiny window closes a block every other row.
    rng, age = np.random.default_rng(seed), np.arange(rows)
    values = rng.random((5, rows))
    values[1], values[3] = (values[1] * 4).astype(int), (values[3] * (2 + age / 20)).astype(int)
    values[4] = np.where(age < rows / 2, values[4].round(), values[4])
    labels = (values[0] * (2 + age / 500) + values[1] * (age * 3 // rows)).astype(np.int32)
    labels = np.unique(labels, return_inverse=True)[1].astype(np.int32)
    values[rng.random(values.shape) < 0.05] = np.nan
    return values, labels, fixed_point(rng.choice([0.1, 1, 2.7], rows))


def stripes_then_a_threshold(rows, drift_at):
    X = np.random.default_rng(0).random((rows, 2))
    return X, np.r_[X[:drift_at, 0] ** 2 * 12 % 1 > 0.5, X[drift_at:, 1] > 0.5]


def name_classes(learner):
    """The rows came encoded, so the codebook has not met their classes."""
    for label in range(learner.state.classes):
        learner.encoder.classes.encode_one(label, 0)


def learner_for(chosen, threads=1):
    return Learner.new(SCHEMA, chosen, threads)


@given(settings, st.integers(0, 99), st.integers(2, 5), st.lists(st.integers(0, 4_000), max_size=6))
def test_shards_batches_and_restarts_do_not_change_the_model(chosen, seed, shards, cuts):
    values, labels, weights = stream(seed, chosen)
    whole, parts = learner_for(chosen), learner_for(chosen, shards)
    whole.run(values, labels, weights)
    for rows in np.split(
        np.arange(len(labels)), sorted(cut * len(labels) // 4_000 for cut in cuts)
    ):
        parts.run(values.take(rows, axis=1), labels[rows], weights[rows])
        name_classes(parts)
        parts = Learner.from_parts(unpack(pack(parts.to_parts())), 1 + len(rows) % 4)
    name_classes(whole)
    assert parts.fingerprint() == whole.fingerprint()


@given(settings, st.integers(0, 99))
def test_the_counts_are_exactly_those_of_the_window(chosen, seed):
    learner = learner_for(chosen.changed({"forgetting": "always"}))
    learner.run(*stream(seed, chosen))
    state, (shard,) = learner.state, learner.shards
    window = state.window.view()
    closed = np.arange(len(state.window)) < len(state.window) - state.open_rows
    for leaf in np.flatnonzero(state.is_leaf()):
        own = window.leaves[state.nodes["role"][leaf]] == leaf
        expected = np.bincount(window.labels[own], window.weights[own], state.classes)
        assert (state.tree.counts[leaf] == expected).all()
        if (slot := state.nodes["slot"][leaf]) == NONE:
            continue
        for feature, column in enumerate(window.values[:, own & closed]):
            arrays = shard.attributes()[feature]
            bins = np.searchsorted(arrays["edges"][slot], column) if "edges" in arrays else column
            bins = np.where(np.isnan(column), 0, bins + 1).astype(int)
            expected = np.zeros_like(arrays["counts"][slot])
            np.add.at(expected, (bins, window.labels[own & closed]), window.weights[own & closed])
            assert (arrays["counts"][slot] == expected).all()


def test_a_forgotten_window_leaves_no_count_behind():
    X, y = mixed_table(5_000)
    model = PHTClassifier("cvfdt", windowsize=5_000).partial_fit(
        X, y, sample_weight=X["noise"].abs().fillna(1)
    )
    model.partial_fit(X, ["later"] * 5_000).partial_fit(X, ["later"] * 5_000)
    state, (shard,) = model._model.state, model._model.shards
    slots = state.nodes["slot"][state.nodes["slot"] != NONE]
    assert len(slots)
    assert not state.tree.counts[state.is_leaf(), :2].any()
    assert not shard.counts.table[slots, :, :2].any()


def test_drift_shrinks_the_window_and_an_alternate_takes_over():
    X, y = stripes_then_a_threshold(60_000, 50_000)
    model = PHTClassifier(leaves="majority")
    guesses = model.test_then_train(X, y)
    summary = model._model.summary()
    # At the alarm the window keeps a twentieth of its size; 9,000 rows follow.
    assert (summary["drifts"], summary["window"]) == (1, 10_000 + 9_000)
    assert summary["swaps"] >= 1
    assert np.mean(guesses[-5_000:] == y[-5_000:]) > 0.92


def test_after_a_drift_pht_recovers_before_cvfdt_and_that_before_vfdt():
    X, y = mixed_table(120_000, drift_at=60_000)
    scores = [
        np.mean(PHTClassifier(name, windowsize=20_000).test_then_train(X, y)[60_000:] == y[60_000:])
        for name in ("pht", "cvfdt", "vfdt")
    ]
    assert scores[0] > scores[1] + 0.05 > scores[2] + 0.1


def test_the_validity_check_replaces_an_outdated_split():
    X, y = stripes_then_a_threshold(100_000, 60_000)
    model = PHTClassifier("cvfdt", windowsize=10_000, validityinterval=5_000).partial_fit(X, y)
    assert not any("x0" in rule for rule in model.rules())


@pytest.mark.parametrize("noise", [0.001, 0.1, 0.5])
def test_a_stationary_stream_raises_no_alarm(noise):
    rng = np.random.default_rng(7)
    X = rng.random((2_000_000, 3))
    y = (X[:, 0] + X[:, 1] > 0.8) ^ (rng.random(len(X)) < noise)
    assert PHTClassifier().partial_fit(X, y)._model.summary()["drifts"] == 0


def test_the_papers_split_has_a_branch_for_each_value():
    codes = np.random.default_rng(0).integers(0, 7, 5_000)
    model = PHTClassifier("vfdt").partial_fit(
        {"letter": np.array(list("abcdefg"))[codes]}, codes % 2
    )
    assert len(model.rules()) == 7


def test_a_tree_that_has_not_split_says_why():
    rng = np.random.default_rng(0)
    X = rng.random((10_000, 1)).repeat(2, axis=1)
    for y, changes, reason in [
        (np.zeros(len(X)), {}, "fewer than two classes"),
        (X[:, 0] > 0.5, {"nmin": 10**6}, "over nmin"),
        (np.arange(len(X)) % 2, {}, "than chance would"),
        (X[:, 0] > 0.5, {"tau": 0}, "does not yet pass the bound"),
    ]:
        assert reason in PHTClassifier(**changes).partial_fit(X, y)._model.summary()["unsplit"]
