"""What the estimators of stream learners add: learning more, and River's methods."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Self

import numpy as np

from stormtree.base.errors import StormtreeError
from stormtree.data import cells
from stormtree.data.records import flatten
from stormtree.data.rows import Rows
from stormtree.data.samples import Samples, checked_weights
from stormtree.data.schema import Schema
from stormtree.learners.prequential import predict_then_learn
from stormtree.learners.registry import learner_class
from stormtree.learners.stream import StreamModel

from .base import Classifier, Estimator, Regressor


class StreamEstimator(Estimator):
    _model: StreamModel
    _supervised = True  # for River

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Forget everything, then learn the rows in their order."""
        for name in ("_model", "_by_row", "_declared"):
            self.__dict__.pop(name, None)
        schema, rows = self._typed(X, y)
        rows, weights = self._weighted(rows, sample_weight)
        self._check_fit(rows, y)
        self._model_for(schema).learn(rows, weights)
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn more rows. `classes` only adds columns to `predict_proba`; it is never needed."""
        schema, rows = self._typed(X, y)
        rows, weights = self._weighted(rows, sample_weight)
        self._declare(classes)
        self._model_for(schema).learn(rows, weights)
        return self

    def test_then_train(self, X: Any, y: Any, delay: int = 0, classes: Any = None) -> np.ndarray:
        """Predict each row, and learn it once `delay` more rows have been predicted.

        While no label has been learned, a number is NaN, and a class is the first of `classes` or
        else None.
        """
        if delay < 0:
            raise StormtreeError(f"delay must be at least 0, not {delay}")
        schema, rows = self._typed(X, y)
        self._declare(classes)
        return predict_then_learn(self._model_for(schema), rows, delay, *self._declared[:1])

    def learn_one(self, x: Mapping[str, Any], y: Any, w: float = 1.0) -> None:
        if cells.is_missing(y):
            raise StormtreeError("the label is missing")
        if w != 1 and not checked_weights([w], 1)[0]:
            return
        if not self._knows(x) and not self._knows(x := flatten(dict(x))):
            self._model_for(self._typed([x], [y])[0])
        self._by_row.learn(x, y, w)

    def predict_one(self, x: Mapping[str, Any]) -> Any:
        """The prediction from every label learned so far, or None before the first."""
        return self._by_row.predict(self._flat(x)) if "_by_row" in vars(self) else None

    def set_params(self, **params: Any) -> Self:
        """Settings that can be retuned also hold for the rows that a fitted model learns next."""
        super().set_params(**params)
        if "_model" in vars(self):
            self._model.retune(self._settings())
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_by_row"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if "_model" in state:
            self._set_model(self._model)

    def _declare(self, classes: Any) -> None:
        if classes is not None:
            self._declared = [cells.spelling(label) for label in classes]

    def _set_model(self, model: StreamModel) -> None:
        self._model, self._by_row = model, model.row_by_row()

    def _flat(self, x: Mapping[str, Any]) -> Mapping[str, Any]:
        return x if self._knows(x) else flatten(dict(x))

    def _knows(self, x: Mapping[str, Any]) -> bool:
        return "_model" in vars(self) and x.keys() <= self._model.codebook.schema.known

    def _typed(self, X: Any, y: Any) -> tuple[Schema, Rows]:
        samples = Samples(X)
        old = self._model.codebook.schema if "_model" in vars(self) else None
        schema = samples.schema(y, old, regression=isinstance(self, Regressor))
        return schema, samples.rows(schema, y)

    def _model_for(self, schema: Schema) -> StreamModel:
        """Start the model or give it new columns. Call this only once all rows are checked."""
        if "_model" not in vars(self):
            learner = learner_class(self.learner)
            self._set_model(learner.new(schema, self._settings(), self._threads()))
        elif schema != self._model.codebook.schema:
            self._model.widen(schema)
            self._set_model(self._model)
        return self._model


class StreamClassifier(Classifier, StreamEstimator):
    def predict_proba_one(self, x: Mapping[str, Any]) -> dict[Any, float]:
        return self._by_row.probabilities(self._flat(x)) if "_by_row" in vars(self) else {}


class StreamRegressor(Regressor, StreamEstimator):
    pass


# River's metrics and evaluations ask for its own base classes.
with suppress(ImportError):
    import river.base

    river.base.Classifier.register(StreamClassifier)
    river.base.Regressor.register(StreamRegressor)
