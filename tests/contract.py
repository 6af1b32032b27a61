"""What every learner must get right. A learner's test module inherits the suites that apply."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from stormtree import load
from stormtree.base.errors import StormtreeError
from support import mixed_table


def accuracy(model, X, y):
    return np.mean(model.predict(X) == y)


def assert_proper(shares):
    assert np.isfinite(shares).all()
    assert (shares >= 0).all()
    np.testing.assert_allclose(shares.sum(axis=1), 1)


class LearnerContract:
    """Subclasses give `new(**settings)`, and `plain()` for a model whose leaves only count."""

    trees = 1

    def test_a_column_that_is_empty_at_first_gets_used(self):
        x = np.random.default_rng(0).random(20_000)
        y = x > 0.5
        late = np.where(np.arange(len(x)) < 1_000, np.nan, x)
        model = self.plain()
        getattr(model, "partial_fit", model.fit)(late[:, None], y)
        assert accuracy(model, x[:, None], y) > 0.97

    def test_every_spelling_of_missing_gets_the_same_answer(self):
        X, y = mixed_table(10_000)
        model = self.new().fit(X, y)
        for column in ("amount", "colour"):
            row = {"amount": 0.7, "colour": "red", "noise": 0.1}
            rows = [row | {column: cell} for cell in (None, "", float("nan"), "?")]
            rows.append({name: cell for name, cell in row.items() if name != column})
            shares = np.vstack([model.predict_proba([row]) for row in rows])
            assert_proper(shares)
            assert (shares == shares[0]).all()

    def test_missing_values_can_carry_the_signal(self):
        rng = np.random.default_rng(0)
        y = rng.random(5_000) < 0.4
        X = np.where(y, np.nan, rng.random(5_000))[:, None]
        assert accuracy(self.plain().fit(X, y), X, y) > 0.99

    def test_a_late_category_and_class_are_learned(self):
        rng = np.random.default_rng(0)
        kind = np.r_[rng.choice(["a", "b"], 5_000), rng.choice(["a", "b", "new"], 10_000)]
        X, y = pd.DataFrame({"kind": kind}), np.char.add("class-", kind)
        model = self.new()
        getattr(model, "partial_fit", model.fit)(X, y)
        assert accuracy(model, X, y) == 1
        assert model.classes_.tolist() == ["class-a", "class-b", "class-new"]
        assert_proper(model.predict_proba(pd.DataFrame({"kind": ["a", "new", "never seen"]})))

    @pytest.mark.parametrize("positives", [0.5, 0.0001])
    def test_noise_leaves_the_tree_tiny(self, positives):
        rng = np.random.default_rng(1)
        X = pd.DataFrame(rng.random((100_000, 8))).add_prefix("x")
        X["code"] = rng.integers(0, 50, len(X)).astype(str)
        assert len(self.new().fit(X, rng.random(len(X)) < positives).rules()) <= 3 * self.trees

    def test_a_rare_class_is_recalled(self):
        X = np.random.default_rng(2).random((150_000, 4))
        y = X[:, 0] > 0.995
        model = self.new().fit(X[:100_000], y[:100_000])
        assert model.predict(X[100_000:][y[100_000:]]).mean() > 0.95

    @pytest.mark.parametrize(
        ("low", "high"),
        [
            (1.6e308, 1.7e308),
            (-1.7e308, 1.7e308),
            (0.0, 1e-8),
            (0.0, 5e-324),
            (1.0, np.nextafter(1.0, 2)),
            (1_700_000_000_000.0, 1_700_000_000_001.0),
            (-np.inf, 3.0),
            (3.0, np.inf),
        ],
    )
    def test_extreme_numbers_are_told_apart(self, low, high):
        y = np.random.default_rng(3).random(3_000) < 0.5
        X = np.where(y, high, low)[:, None]
        for model in (self.new(), self.plain()):
            assert accuracy(model.fit(X, y), X, y) == 1

    def test_degenerate_columns_give_no_nan(self):
        rng = np.random.default_rng(4)
        x = rng.random(10_000)
        infinite = rng.choice([-np.inf, np.inf, 0.0], len(x))
        X = np.column_stack([np.full(len(x), 7.0), 1e9 + 1e-6 * rng.random(len(x)), infinite, x])
        model = self.new().fit(X, x > 0.3)
        assert_proper(model.predict_proba(X))
        assert accuracy(model, X, x > 0.3) > 0.98

    def test_a_unique_column_is_never_split_on(self):
        X, y = mixed_table(30_000)
        X["serial"] = [f"row-{number}" for number in range(len(X))]
        assert not any("serial" in rule for rule in self.new().fit(X, y).rules())

    def test_half_of_300_codes_is_found_quickly(self):
        rng = np.random.default_rng(5)
        codes = rng.integers(0, 300, 8_000)
        X, y = pd.DataFrame({"code": codes.astype(str)}), rng.permutation(300)[codes] < 150
        model = self.plain().fit(X[:5_000], y[:5_000])
        assert accuracy(model, X[5_000:], y[5_000:]) > 0.97

    def test_the_last_column_is_found(self):
        X = np.random.default_rng(6).random((5_000, 30))
        y = X[:, -1] > 0.5
        assert accuracy(self.plain().fit(X, y), X, y) > 0.98

    def test_every_kind_of_table_gives_the_same_model(self):
        X, y = mixed_table(3_000)
        tables = [X, pa.Table.from_pandas(X), X.to_numpy(), X.to_dict("records")]
        tables.append(X.astype({"colour": "category"}))
        assert len({self.new().fit(table, y).fingerprint_ for table in tables}) == 1

    def test_columns_match_by_name(self):
        X, y = mixed_table(3_000)
        model = self.new().fit(X, y)
        assert (model.predict_proba(X[X.columns[::-1]]) == model.predict_proba(X)).all()
        with pytest.raises(StormtreeError, match="lacks the model's columns amount"):
            model.predict(X.drop(columns="amount"))

    def test_weights_decide_between_conflicting_rows(self):
        X, y = np.zeros((2_000, 1)), np.array(["light", "light", "light", "heavy"] * 500)
        for scale in (1e-4, 1, 1e4):
            model = self.new().fit(X, y, sample_weight=scale * np.where(y == "heavy", 9, 1))
            assert model.predict(X[:1]) == "heavy"

    def test_the_scale_of_the_weights_does_not_matter(self):
        X, y = mixed_table(5_000)
        model = self.plain().fit(X, y, sample_weight=np.full(len(y), 1 / len(y)))
        assert np.mean(model.predict(X) == self.plain().fit(X, y).predict(X)) > 0.99

    def test_threads_do_not_change_the_model(self):
        X, y = mixed_table(30_000)
        assert len({self.new(n_jobs=jobs).fit(X, y).fingerprint_ for jobs in (1, 2, 3)}) == 1

    def test_a_damaged_or_later_file_is_refused(self, tmp_path):
        path = tmp_path / "model"
        self.new().fit(*mixed_table(2_000)).save(path)
        whole = path.read_bytes()
        middle = len(whole) // 2
        for content, cause in [
            (whole[:middle], "cut short or damaged"),
            (whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :], "damaged"),
            (whole[:10] + b"\x00\x63" + whole[12:], "has format 99"),
            (pickle.dumps(print), "not a stormtree model"),
        ]:
            path.write_bytes(content)
            with pytest.raises(StormtreeError, match=cause):
                load(path)


class StreamContract(LearnerContract):
    """Subclasses also give three sets of settings."""

    forgetful: dict  # soon forgets old rows, and keeps its splits
    busy: dict  # changes its structure often
    short_memory: dict  # stores fewer rows than a test has
    rising_rows = 2_000_000

    def test_there_is_an_answer_before_any_label(self):
        model = self.new()
        assert model.predict_one({"x": 1.0}) is None
        assert model.predict_proba_one({"x": 1.0}) == {}
        assert model.test_then_train([[1.0], [1.0]], ["a", "a"]).tolist() == [None, "a"]
        told = self.new().test_then_train([[1.0]] * 3, ["a"] * 3, delay=1, classes=["b", "a"])
        assert told.tolist() == ["b", "b", "a"]

    def test_a_leaf_that_the_window_has_emptied_still_answers(self):
        x = np.random.default_rng(0).random(6_000)
        model = self.plain(**self.forgetful)
        model.fit(x[:, None], x > 0.5).partial_fit(x[:, None] / 4, np.zeros(len(x), bool))
        assert_proper(model.predict_proba([[0.1], [0.9]]))

    def test_batch_sizes_do_not_change_the_model(self):
        X, y = mixed_table(2_500, drift_at=1_200)
        records, fingerprints = X.to_dict("records"), set()
        for size in (1, 7, 1_000):
            model = self.new(**self.busy)
            for start in range(0, len(y), size):
                model.partial_fit(records[start : start + size], y[start : start + size])
            fingerprints.add(model.fingerprint_)
        single = self.new(**self.busy)
        for record, label in zip(records, y, strict=True):
            single.predict_one(record)
            single.learn_one(record, label)
        assert fingerprints == {single.fingerprint_}

    def test_row_by_row_predicts_as_test_then_train_does(self):
        X, y = mixed_table(2_000)
        model, predictions = self.new(), []
        for record, label in zip(X.to_dict("records"), y, strict=True):
            predictions.append(model.predict_one(record))
            model.learn_one(record, label)
        assert predictions == self.new().test_then_train(X, y).tolist()

    def test_late_labels_are_scored_by_the_model_of_that_moment(self):
        (X, y), delay = mixed_table(3_000), 50
        predictions = self.new().test_then_train(X, y, delay=delay)
        assert predictions[: delay + 1].tolist() == [None] * (delay + 1)
        for row in range(delay + 1, len(y), 97):
            earlier = self.new().partial_fit(X[: row - delay], y[: row - delay])
            assert predictions[row] == earlier.predict(X[row : row + 1])[0]

    @pytest.mark.parametrize("delay", [0, 100])
    @pytest.mark.parametrize("row", [0, 31, 32, 777, 5_000])
    def test_no_row_influences_its_own_prediction(self, row, delay):
        X, y = mixed_table(8_000)
        other_X, other_y = X.copy(), y.astype(object)
        other_X.loc[row + 1 :, "amount"] *= -1_000
        other_X.loc[row + 1 :, "colour"] = "later"
        other_y[max(row - delay, 0) :] = "later"
        original = self.new().test_then_train(X, y, delay=delay)
        changed = self.new().test_then_train(other_X, other_y, delay=delay)
        assert original[: row + 1].tolist() == changed[: row + 1].tolist()

    @pytest.mark.parametrize("cut", [1, 500, 10_000, 21_500])
    def test_saving_and_loading_changes_nothing(self, cut, tmp_path):
        X, y = mixed_table(30_000, drift_at=20_000)
        first = self.new(**self.short_memory).partial_fit(X[:cut], y[:cut])
        first.save(tmp_path / "model")
        resumed = [load(tmp_path / "model"), pickle.loads(pickle.dumps(first))]
        fingerprints = {model.partial_fit(X[cut:], y[cut:]).fingerprint_ for model in resumed}
        assert fingerprints == {self.new(**self.short_memory).partial_fit(X, y).fingerprint_}

    def test_a_bad_batch_changes_nothing(self):
        X, y = mixed_table(1_000)
        model = self.new().fit(X, y)
        before = model.fingerprint_
        with pytest.raises(StormtreeError, match="row 1: column 'amount': 'much' is not a number"):
            model.partial_fit([{"amount": 1, "colour": "pink"}, {"amount": "much"}], ["new", "a"])
        with pytest.raises(StormtreeError, match="row 0: the label is missing"):
            model.partial_fit(X[:1], [None])
        assert model.fingerprint_ == before

    @pytest.mark.parametrize("kind", [float, str])
    def test_a_field_that_appears_late_gets_used(self, kind):
        rng, model = np.random.default_rng(0), self.new()
        for row, bit in enumerate(rng.integers(0, 2, 4_000).tolist()):
            late = {} if row < 500 else {"late": None} if row < 1_000 else {"late": kind(bit)}
            model.learn_one({"noise": rng.random()} | late, bit)
        assert model.predict([{"late": kind(0)}, {"late": kind(1)}]).tolist() == [0, 1]

    def test_a_rising_column_with_a_flipping_label_does_no_harm(self, tmp_path):
        x = np.arange(self.rising_rows, dtype=float)
        model = self.new(memory=8).partial_fit(x[:, None], x // 300 % 2)
        model.save(tmp_path / "model")
        assert load(tmp_path / "model").rules() == model.rules()
        assert_proper(model.predict_proba(x[::1_000, None]))

    def test_a_column_whose_range_moves_is_followed(self):
        rng = np.random.default_rng(0)
        model = self.plain().fit(rng.random((20_000, 1)), rng.random(20_000) < 0.5)
        X = 1_000 + rng.random((60_000, 1))
        assert accuracy(model.partial_fit(X, X[:, 0] > 1_000.3), X, X[:, 0] > 1_000.3) > 0.98

    def test_it_keeps_learning_under_a_small_memory_cap(self, tmp_path):
        import tracemalloc

        X = np.random.default_rng(0).random((150_000, 63))
        y = (X[:, 0] > 0.3) ^ (X[:, 1] * X[:, 2] > 0.25)
        y[75_000:] ^= True
        self.new(memory=2).fit(X[:5_000], y[:5_000])  # Loads the kernels.
        model = self.new(memory=2)
        tracemalloc.start()
        for start in range(0, len(y), 100):
            model.partial_fit(X[start : start + 100], y[start : start + 100])
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert peak < 2 * 2**20
        assert accuracy(model, X[-5_000:], y[-5_000:]) > 0.9
