import pickle

import numpy as np
import pandas as pd
import pytest

from stormtree import SprintClassifier, load
from stormtree.base.errors import StormtreeError
from stormtree.base.packing import pack, unpack
from stormtree.data.samples import Samples
from stormtree.learners.cross_validation import cross_validate
from stormtree.learners.driver import drive
from stormtree.learners.sprint import encoding, recoding
from stormtree.learners.sprint.encoding import RowEncoder
from stormtree.learners.sprint.grower import grow
from stormtree.learners.sprint.learner import Learner
from stormtree.learners.sprint.settings import Settings
from stormtree.learners.sprint.shard import Shard


def noisy(rows, classes=2):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.random(rows), "other": rng.random(rows)})
    truth = (X["x"] * classes).to_numpy().astype(int)
    return X, np.where(rng.random(rows) < 0.3, rng.integers(0, classes, rows), truth), truth


def long_tail(rows):
    rng, shares = np.random.default_rng(0), 1 / np.arange(1, 100_001)
    codes = rng.choice(len(shares), rows, p=shares / shares.sum())
    return pd.DataFrame({"shop": codes.astype(str)}), rng.integers(0, 2, len(shares))[codes]


def with_junk(labels, count):
    labels = labels.astype(str).astype(object)
    labels[1 : 2 * count : 2] = [f"junk{number}" for number in range(count)]
    return labels


@pytest.mark.parametrize(("typos", "prune"), [(50, True), (50, False), (12, True), (900, True)])
def test_typos_do_not_hide_a_column(typos, prune):
    plan = np.random.default_rng(0).choice(list("abcde"), 2_000).astype(object)
    y, plan[:typos] = np.isin(plan, ["a", "c"]), [f"typo{number}" for number in range(typos)]
    X = pd.DataFrame({"plan": plan})
    model = SprintClassifier(prune=prune).fit(X, y)
    assert model.score(X[typos:], y[typos:]) == 1
    assert len(set(model.apply(pd.DataFrame({"plan": ["typo1", "typo2", "never seen"]})))) == 1


@pytest.mark.parametrize("classes", [2, 8])
def test_near_unique_columns_do_not_crowd_out_a_useful_one(classes):
    (X, y, truth), rng = noisy(3_000, classes), np.random.default_rng(1)
    for rows_each in (1, 2, 5, 10, 40):
        X[f"tag{rows_each}"] = [f"t{tag}" for tag in rng.integers(0, len(X) // rows_each, len(X))]
    model = SprintClassifier().fit(X[:2_000], y[:2_000])
    assert model.score(X[2_000:], truth[2_000:]) > 0.97
    assert not any("tag" in rule for rule in model.rules())


def test_a_long_tail_answers_for_every_category_that_was_seen(tmp_path):
    X, y = long_tail(50_000)
    model = SprintClassifier().fit(X[:40_000], y[:40_000])
    seen = X["shop"].isin(X["shop"][:40_000]).to_numpy()
    assert model.score(X[seen], y[seen]) > 0.995
    model.save(tmp_path / "model")
    for stored in (load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert stored.fingerprint_ == model.fingerprint_
        assert (stored.predict(X) == model.predict(X)).all()


@pytest.mark.parametrize("named", [recoding.MOST_NAMED, 3_000])
def test_frequent_categories_that_come_late_are_learned(named, monkeypatch):
    for module in (encoding, recoding):
        monkeypatch.setattr(module, "MOST_NAMED", named)
    shops = np.array([f"once{number}" for number in range(5_000)] + list("abcd") * 200)
    X, y = pd.DataFrame({"shop": shops}), np.isin(shops, ["a", "c"])
    assert SprintClassifier().fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("scale", [1e-200, 0.1, 7, 1e200])
def test_the_scale_of_the_weights_does_not_change_the_tree(scale):
    X, y, _ = noisy(2_000)
    for weights in (np.ones(len(y)), np.random.default_rng(1).lognormal(size=len(y)), y + 1.0):
        plain, scaled = (SprintClassifier().fit(X, y, weights * by) for by in (1, scale))
        assert plain.fingerprint_ == scaled.fingerprint_


@pytest.mark.parametrize(("weight", "rows"), [(1e12, 1), (1e4, 1), (1e300, 15)])
def test_absurd_weights_do_not_change_the_tree(weight, rows):
    X, y, truth = noisy(2_000)
    weights = np.ones(len(y))
    weights[np.flatnonzero(y != truth)[:rows]] = weight
    assert SprintClassifier().fit(X, y, weights).rules() == SprintClassifier().fit(X, y).rules()


def test_a_heavy_rare_class_is_recalled_in_new_rows():
    X, y = np.random.default_rng(0).normal(size=(60_000, 4)), np.arange(60_000) % 500 == 0
    X[y, 0] += 3
    model = SprintClassifier().fit(X[:30_000], y[:30_000], np.where(y[:30_000], 1_000, 1))
    predicted, later = model.predict(X[30_000:]), y[30_000:]
    assert predicted[later].mean() > 0.8
    assert predicted[~later].mean() < 0.2


@pytest.mark.parametrize("count", [998, 5_000])
def test_junk_labels_are_left_out_and_counted(count):
    X, y, _ = noisy(12_000)
    labels = with_junk(y, count)
    model, real = SprintClassifier().fit(X, labels), np.isin(labels, ["0", "1"])
    assert model.fingerprint_ == SprintClassifier().fit(X[real], labels[real]).fingerprint_
    assert model._model.summary()["rows_with_stray_label"] == count


def test_in_cross_validation_junk_labels_count_as_wrong():
    X, _, truth = noisy(6_000)
    samples, labels = Samples(X), with_junk(truth, 1_500)
    schema = samples.schema(labels, None)
    scores, classes, _ = cross_validate(
        schema,
        [samples.rows(schema, labels)],
        3,
        lambda fold, batches: Learner.build(schema, Settings(), batches),
    )
    assert scores.to_json(classes)["accuracy"] == pytest.approx(0.75, abs=0.002)


@pytest.mark.parametrize("rows_each", [1, 2, 5])
def test_a_target_that_is_the_wrong_column_is_refused(rows_each):
    X, _, _ = noisy(6_000)
    with pytest.raises(StormtreeError, match="is it the right column"):
        SprintClassifier().fit(X, [f"id{row // rows_each}" for row in range(len(X))])


def test_tasks_and_batches_do_not_change_the_tree_of_a_dirty_table():
    (X, y), rng = long_tail(12_000), np.random.default_rng(1)
    X["x"], X["kind"] = rng.random(len(X)), rng.choice(list("abcd"), len(X))
    y = with_junk(2 * y + ((X["x"] > 0.5) ^ (X["kind"] > "b")).to_numpy(), 100)
    schema = Samples(X).schema(y, None)
    whole = Learner.build(schema, Settings(), [Samples(X).rows(schema, y)])

    encoder, shards = RowEncoder(schema), [Shard([feature], Settings()) for feature in range(3)]
    for rows in np.array_split(np.arange(len(X)), 7):
        values, labels = encoder.encode(Samples(X.iloc[rows]).rows(schema, y[rows]))
        for feature, shard in enumerate(shards):
            shard.append(values[[feature]], labels)

    def ask(call):
        methods = (getattr(shard, call.method) for shard in shards)
        return [unpack(pack(method(*unpack(pack(call.arguments))))) for method in methods]

    class_codes, rows = encoder.finish()
    tree = drive(grow(encoder, class_codes, rows, Settings(), lambda stage, share: None), ask)
    assert Learner(encoder.codebook, tree, rows, Settings()).fingerprint() == whole.fingerprint()
    assert whole.summary()["training_accuracy"] > 0.8
