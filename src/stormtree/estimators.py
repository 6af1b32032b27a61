"""The learners as scikit-learn estimators, which River can also drive."""

import os
from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from stormtree import model_file
from stormtree.data import cells
from stormtree.data.records import flatten
from stormtree.data.rows import Rows
from stormtree.data.samples import Samples, checked_weights
from stormtree.errors import StormtreeError
from stormtree.model.explain import rules
from stormtree.pht.learner import Learner
from stormtree.pht.prequential import Prequential
from stormtree.pht.row_by_row import RowByRow
from stormtree.pht.settings import Settings, preset

_SETTINGS = [setting.name for setting in fields(Settings)]


class PHTClassifier(ClassifierMixin, BaseEstimator):
    """A Hoeffding tree for drifting streams (P-HT: Ji, Zhang, Lang, Zhang and Wang, 2017).

    X is a numpy array, a pandas or Arrow table, or a list of dicts. Text columns are categorical,
    cells may be missing, and categories, classes and named columns may appear at any time.

    `learner` is "pht", "cvfdt" or "vfdt". It gives the value of each setting that is None; they
    are described in docs/pht.md. `n_jobs` is the number of threads, which never changes the model.

    >>> model = PHTClassifier()
    >>> for amount in range(1_000):
    ...     model.learn_one({"amount": amount % 10}, "high" if amount % 10 > 6 else "low")
    >>> model.predict([{"amount": 9}, {"amount": 2}]).tolist()
    ['high', 'low']
    """

    def __init__(
        self,
        learner: str = "pht",
        *,
        windowsize: int | None = None,
        pnum: int | None = None,
        nmin: int | None = None,
        checkinterval: int | None = None,
        validityinterval: int | None = None,
        testsamples: int | None = None,
        delta: float | None = None,
        tau: float | None = None,
        memory: int | None = None,
        leaves: str | None = None,
        branching: str | None = None,
        forgetting: str | None = None,
        detection: str | None = None,
        alternates: str | None = None,
        refill: str | None = None,
        n_jobs: int | None = None,
    ) -> None:
        given = locals()
        self.learner, self.n_jobs = learner, n_jobs
        for name in _SETTINGS:
            setattr(self, name, given[name])

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Forget everything, then learn the rows in their order."""
        for name in ("_model", "_single", "_declared"):
            self.__dict__.pop(name, None)
        return self.partial_fit(X, y, sample_weight=sample_weight)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn more rows. `classes` only adds columns to `predict_proba`; it is never needed."""
        rows = self._rows_to_learn(X, y)
        weights = None
        if sample_weight is not None:
            weights = checked_weights(sample_weight, len(rows))
            rows, weights = rows.select(weights > 0), weights[weights > 0]
        if classes is not None:
            self._declared = [cells.spelling(label) for label in classes]
        self._model.learn(rows, weights)
        return self

    def test_then_train(self, X: Any, y: Any, delay: int = 0) -> np.ndarray:
        """Predict each row, and learn it once `delay` more rows have been predicted.

        A prediction is None while no label has been learned.
        """
        if delay < 0:
            raise StormtreeError(f"delay must be at least 0, not {delay}")
        rows = self._rows_to_learn(X, y)
        run = Prequential(self._model, delay)
        guesses, _ = run.step(rows)
        run.finish()
        return np.array([*self._model.codebook.classes, None], object)[guesses]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each row's probability of each of `classes_`."""
        check_is_fitted(self)
        codebook = self._model.codebook
        rows = Samples(X).rows(codebook.schema)
        known = self._model.probabilities(codebook.encode(rows, grow=False))
        keys = [cells.category(label) for label in self.classes_]
        shares = np.zeros((len(rows), len(keys)))
        shares[:, [keys.index(key) for key in codebook.class_keys()]] = known
        return shares

    def predict(self, X: Any) -> np.ndarray:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def learn_one(self, x: Mapping[str, Any], y: Any, w: float = 1.0) -> None:
        if cells.is_missing(y):
            raise StormtreeError("the label is missing")
        if w != 1 and not checked_weights([w], 1)[0]:
            return
        if not self._knows(x) and not self._knows(x := flatten(dict(x))):
            self._rows_to_learn([x], [y])
        self._single.learn(x, y, w)

    def predict_one(self, x: Mapping[str, Any]) -> Any:
        """The likeliest class, given also the labels just learned. None before the first label."""
        return self._single.predict(self._flat(x)) if "_single" in vars(self) else None

    def predict_proba_one(self, x: Mapping[str, Any]) -> dict[Any, float]:
        return self._single.probabilities(self._flat(x)) if "_single" in vars(self) else {}

    def set_params(self, **params: Any) -> Self:
        """Settings that can be retuned also hold for the rows that a fitted model learns next."""
        super().set_params(**params)
        if "_model" in vars(self):
            self._model.grower.retune(self._settings())
        return self

    def rules(self) -> list[str]:
        check_is_fitted(self)
        return list(rules(self._model.trainer.predictor()).values())

    def save(self, path: str | os.PathLike[str]) -> None:
        check_is_fitted(self)
        model_file.save(self._model, path, declared=vars(self).get("_declared", []))

    @property
    def classes_(self) -> np.ndarray:
        labels = [*vars(self).get("_declared", []), *self._model.codebook.classes]
        labels = list({cells.category(label): label for label in labels}.values())
        if len({isinstance(label, str) for label in labels}) > 1:
            return np.array(sorted(labels, key=str), object)
        return np.array(sorted(labels))

    @property
    def n_features_in_(self) -> int:
        return len(self._model.codebook.schema.order)

    @property
    def fingerprint_(self) -> str:
        """Equal for models that have learned the same rows in the same order."""
        return self._model.fingerprint()

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_single"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if "_model" in state:
            self._adopt(self._model)

    def _adopt(self, model: Learner) -> None:
        self._model, self._single = model, RowByRow(model)

    def _settings(self) -> Settings:
        given = {name: getattr(self, name) for name in _SETTINGS}
        return preset(self.learner).changed({n: v for n, v in given.items() if v is not None})

    def _flat(self, x: Mapping[str, Any]) -> Mapping[str, Any]:
        return x if self._knows(x) else flatten(dict(x))

    def _knows(self, x: Mapping[str, Any]) -> bool:
        return "_model" in vars(self) and x.keys() <= self._model.codebook.schema.known

    def _rows_to_learn(self, X: Any, y: Any) -> Rows:
        """Type the rows, and only if all are good, start the model or give it new columns."""
        samples = Samples(X)
        old = self._model.codebook.schema if "_model" in vars(self) else None
        schema = samples.schema(y, old)
        rows = samples.rows(schema, y)
        if old is None:
            threads = (os.cpu_count() or 1) if self.n_jobs == -1 else max(self.n_jobs or 1, 1)
            self._adopt(Learner.new(schema, self._settings(), threads))
        elif schema != old:
            self._model.widen(schema)
            self._adopt(self._model)
        return rows


def load(path: str | os.PathLike[str]) -> PHTClassifier:
    """Open a model that `save` or `stormtree train --save` wrote. It can go on learning."""
    model, notes = model_file.read(path)
    estimator = PHTClassifier(**asdict(model.grower.settings))
    estimator._adopt(model)
    estimator._declared = notes.get("declared", [])
    return estimator
