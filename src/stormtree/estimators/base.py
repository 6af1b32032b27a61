"""What every estimator can do once it has a model."""

import os
import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.validation import check_is_fitted

from stormtree.base.errors import StormtreeError
from stormtree.data import cells, columns
from stormtree.data.rows import Rows
from stormtree.data.samples import Samples, checked_weights, label_column, numbered_names
from stormtree.data.schema import date_features
from stormtree.learners import model_file
from stormtree.learners.registry import preset
from stormtree.trees.explain import rules
from stormtree.trees.importance import importances

from .labels import Labels

# Classes may be called 0.5 and 1.5, but more fractions than this suggest a continuous target.
_MAX_FRACTIONS = 20


class Estimator(BaseEstimator):
    """A subclass is a dataclass of `n_jobs` and the settings of its `learner`."""

    learner: str
    n_jobs: int | None
    _model: Any
    _labels: Labels
    _named: bool  # whether the columns came with names

    def rules(self) -> list[str]:
        return list(rules(self._fitted().predictor()).values())

    def save(self, path: str | os.PathLike[str]) -> None:
        model = self._fitted()
        model_file.save(model, path, declared=self._labels.to_json(model.codebook))

    @property
    def n_features_in_(self) -> int:
        return len(self._model.codebook.schema.table_columns)

    @property
    def feature_names_in_(self) -> np.ndarray:
        if not self._named:
            raise AttributeError("the model has learned from columns that have no names")
        return np.array(self._model.codebook.schema.table_columns, object)

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share in what the splits explain; 0 for one that is no feature."""
        schema = self._fitted().codebook.schema
        shares = dict(zip(schema.features, importances(self._model.predictor()), strict=True))
        for column, _ in schema.dates:
            shares[column] = sum(map(shares.__getitem__, date_features(column)))
        return np.array([shares.get(column, 0.0) for column in schema.table_columns])

    @property
    def fingerprint_(self) -> str:
        """Equal for models that have learned the same rows in the same order."""
        return self._model.fingerprint()

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    @classmethod
    def _from_model(cls, model: Any, notes: dict[str, Any]) -> Self:
        names = vars(model.settings).keys() & cls().get_params()
        estimator = cls(**{name: getattr(model.settings, name) for name in names})
        columns = list(model.codebook.schema.table_columns)
        estimator._start(model, named=columns != numbered_names(len(columns)))
        estimator._labels = Labels.from_json(notes["declared"], model.codebook)
        return estimator

    def _start(self, model: Any, named: bool) -> None:
        self._set_model(model)
        self._labels, self._named = Labels(), named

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
        return codebook.encode(self._samples(X).rows(codebook.schema))

    def _samples(self, X: Any) -> Samples:
        """The rows to answer."""
        samples = Samples(X)
        if not self._takes_any_record():
            samples.require_known_columns(self._model.codebook.schema)
        return samples

    def _takes_any_record(self) -> bool:
        """May a record lack every column of the model?"""
        return False


class Classifier(ClassifierMixin, Estimator):
    def predict_proba(self, X: Any) -> np.ndarray:
        """Each row's probability of each of `classes_`."""
        return self._by_class(self._answer(X))

    def predict(self, X: Any) -> np.ndarray:
        return self._likeliest(self._answer(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. A label counts in whichever type it comes, as it does in learning."""
        predicted, codebook = self._answer(X).argmax(axis=1), self._model.codebook
        indices, _, labels, _ = columns.categories(label_column(y, len(predicted)), verbatim=True)
        if (indices < 0).any():
            raise StormtreeError(f"row {indices.argmin()}: the label is missing, or is no class")
        codes = {key: code for code, key in enumerate(codebook.class_keys())}
        truth = np.array([codes.get(cells.class_key(label, codes), -1) for label in labels])
        return float(np.average(predicted == truth[indices], weights=sample_weight))

    @property
    def classes_(self) -> np.ndarray:
        return self._labels.in_order(self._model.codebook)[0]

    def _by_class(self, shares: np.ndarray) -> np.ndarray:
        _, codes = self._labels.in_order(self._model.codebook)
        if declared := len(codes) - shares.shape[1]:
            shares = np.pad(shares, ((0, 0), (0, declared)))
        return shares.take(codes, axis=1)

    def _likeliest(self, shares: np.ndarray) -> np.ndarray:
        """A tie goes to the lowest code, as in every other interface."""
        classes, codes = self._labels.in_order(self._model.codebook)
        return classes[codes.argsort()][shares.argmax(axis=1)]


class Regressor(RegressorMixin, Estimator):
    def predict(self, X: Any) -> np.ndarray:
        return self._answer(X)[:, 0]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R². A target counts in whichever type it comes, as it does in learning."""
        from sklearn.metrics import r2_score

        predicted = self.predict(X)
        truth, problems = columns.numbers(label_column(y, len(predicted)))
        if problems:
            raise StormtreeError(f"row {min(problems)}: {problems[min(problems)]}")
        return r2_score(truth, predicted, sample_weight=sample_weight)
