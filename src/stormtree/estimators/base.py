"""What every estimator can do once it has a model."""

import os
import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.validation import check_is_fitted

from stormtree.base.errors import StormtreeError
from stormtree.data import cells
from stormtree.data.rows import Rows
from stormtree.data.samples import Samples, checked_weights
from stormtree.data.schema import date_features
from stormtree.learners import model_file
from stormtree.learners.registry import preset
from stormtree.trees.explain import rules
from stormtree.trees.importance import importances

# Classes may be called 0.5 and 1.5, but more fractions than this suggest a continuous target.
_MAX_FRACTIONS = 20


class Estimator(BaseEstimator):
    """A subclass is a dataclass of `n_jobs` and the settings of its `learner`."""

    learner: str
    n_jobs: int | None
    _model: Any
    _declared: Sequence[Any] = ()  # classes that the caller named, which no row need have

    def rules(self) -> list[str]:
        return list(rules(self._fitted().predictor()).values())

    def save(self, path: str | os.PathLike[str]) -> None:
        model_file.save(self._fitted(), path, declared=list(self._declared))

    @property
    def n_features_in_(self) -> int:
        return len(self._model.codebook.schema.order)

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share in what the splits explain; 0 for one that is no feature."""
        schema = self._fitted().codebook.schema
        shares = dict(zip(schema.features, importances(self._model.predictor()), strict=True))
        for column, _ in schema.dates:
            shares[column] = sum(map(shares.__getitem__, date_features(column)))
        return np.array([shares.get(column, 0.0) for column in schema.order])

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

    @classmethod
    def _from_model(cls, model: Any, notes: dict[str, Any]) -> Self:
        names = vars(model.settings).keys() & cls().get_params()
        estimator = cls(**{name: getattr(model.settings, name) for name in names})
        estimator._set_model(model)
        estimator._declared = notes["declared"]
        return estimator

    def _set_model(self, model: Any) -> None:
        self._model = model

    def _fitted(self) -> Any:
        check_is_fitted(self)
        return self._model

    def _settings(self) -> Any:
        defaults = preset(self.learner)
        given = {name: getattr(self, name, None) for name in vars(defaults)}
        return defaults.changed({name: value for name, value in given.items() if value is not None})

    def _threads(self) -> int:
        return (os.cpu_count() or 1) if self.n_jobs == -1 else max(self.n_jobs or 1, 1)

    def _weighted(self, rows: Rows, sample_weight: Any) -> tuple[Rows, np.ndarray | None]:
        """The rows whose weight is above zero, and their weights."""
        if sample_weight is None:
            return rows, None
        weights = checked_weights(sample_weight, len(rows))
        return rows.select(weights > 0), weights[weights > 0]

    def _check_fit(self, rows: Rows, y: Any) -> None:
        """Checks for `fit` alone, since one batch of a stream may well be empty or odd."""
        if getattr(y, "shape", ())[1:] == (1,):
            message = "A column-vector y was passed when a 1d array was expected."
            warnings.warn(message, DataConversionWarning, stacklevel=3)
        if not len(rows):
            raise StormtreeError("X has no row with a weight above zero")
        numbers = [label for label in rows.classes if isinstance(label, float)]
        if getattr(y, "dtype", None) in (np.float32, np.float64) and np.isinf(np.asarray(y)).any():
            raise StormtreeError("y contains infinity, which is no class")
        fractions = sum(not number.is_integer() for number in numbers)
        if fractions > _MAX_FRACTIONS and len(set(numbers)) > len(rows) / 2:
            raise StormtreeError("y looks continuous, not like classes; use ForestRegressor")

    def _answer(self, X: Any) -> np.ndarray:
        values = self._values(X)  # This comes first, to raise NotFittedError.
        return self._model.answer(values)

    def _values(self, X: Any) -> np.ndarray:
        codebook = self._fitted().codebook
        return codebook.encode(Samples(X).rows(codebook.schema), grow=False)


class Classifier(ClassifierMixin, Estimator):
    def predict_proba(self, X: Any) -> np.ndarray:
        """Each row's probability of each of `classes_`."""
        return self._by_class(self._answer(X))

    def _by_class(self, known: np.ndarray) -> np.ndarray:
        keys = list(map(cells.category, self.classes_))
        codes = {key: code for code, key in enumerate(self._model.codebook.class_keys())}
        if len(codes) < len(keys):  # Some were only declared.
            known = np.pad(known, ((0, 0), (0, 1)))
        return known.take([codes.get(key, -1) for key in keys], axis=1)

    def predict(self, X: Any) -> np.ndarray:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    @property
    def classes_(self) -> np.ndarray:
        labels = [*self._declared, *self._model.codebook.classes]
        labels = list({cells.category(label): label for label in labels}.values())
        if len({isinstance(label, str) for label in labels}) > 1:
            return np.array(sorted(labels, key=str), object)
        return np.array(sorted(labels))


class Regressor(RegressorMixin, Estimator):
    def predict(self, X: Any) -> np.ndarray:
        return self._answer(X)[:, 0]
