"""What the estimators of stream learners add: learning more, and River's methods."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from stormtree.base.errors import StormtreeError
from stormtree.data import cells
from stormtree.data.kinds import SAMPLE_CELLS
from stormtree.data.records import flatten
from stormtree.data.rows import Rows
from stormtree.data.samples import Samples, checked_weights, require_known_column
from stormtree.data.schema import Schema
from stormtree.learners.prequential import predict_then_learn
from stormtree.learners.registry import learner_class, preset
from stormtree.learners.stream import StreamModel

from .base import Classifier, Estimator, Regressor
from .first_rows import FirstRows
from .labels import checked_classes
from .river import RiverMixin, register
from .shuffling import arranged, small_classes


class StreamEstimator(Estimator, RiverMixin):
    _model: StreamModel
    _least_rows: int  # how many rows `fit` makes of a small table
    _no_prediction: Any = None
    _first_rows: FirstRows | None = None
    _sparse = False  # Records name few of the columns each, as a bag of words does.

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Forget everything, then learn the table, whose rows may come in any order.

        A sorted table is shuffled, and a small one is learned several times. `partial_fit` keeps
        the rows' order.
        """
        for name in ("_model", "_by_row", "_labels", "_first_rows", "_sparse"):
            self.__dict__.pop(name, None)
        samples = Samples(X)
        schema = samples.schema(y, None, isinstance(self, Regressor))
        rows, weights = self._weighted(samples.rows(schema, y), sample_weight)
        self._check_fit(rows, y)
        self._prepare(samples, schema, rows.classes)
        classes = self._model.encoder.classes
        classes.declared = frozenset(map(cells.class_key, small_classes(rows)))
        self._model.learn(*arranged(schema, rows, weights, self._least_rows))
        classes.declared = frozenset()  # A model file does not keep them, so they end here.
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn more rows, in their order. `classes` only adds columns to `predict_proba`."""
        rows, weights = self._accept(X, y, classes, sample_weight)
        self._model.learn(rows, weights)
        self._labels.note(rows.classes, self._model.codebook)
        return self

    def test_then_train(self, X: Any, y: Any, delay: int = 0, classes: Any = None) -> np.ndarray:
        """Predict each row, and learn it once `delay` more rows have been predicted.

        While no label has been learned, a number is NaN, and a class is the first of `classes` or
        else None.
        """
        if delay < 0:
            raise StormtreeError(f"delay must be at least 0, not {delay}")
        rows, _ = self._accept(X, y, classes)
        predictions = predict_then_learn(self._model, rows, delay, *self._labels.declared[:1])
        self._labels.note(rows.classes, self._model.codebook)
        if given := self._labels.given:
            return np.fromiter(map(given.get, predictions, predictions), object, len(predictions))
        return predictions

    def learn_one(self, x: Mapping[str, Any], y: Any, w: float = 1.0) -> None:
        if w != 1 and not checked_weights([w], 1)[0]:
            return
        if not self._first_rows and self._knows(x) and self._is_usual(y):
            self._by_row.learn(x, y, w)
            return
        x = flatten(dict(x))
        if not self._has_place_for(x) or not self._is_usual(y):
            self.partial_fit([x], [y], sample_weight=w)
            return
        self._by_row.learn(x, y, w)
        self._keep([x], [y], [w])

    def predict_one(self, x: Mapping[str, Any]) -> Any:
        """The prediction. Before any label, a class is None and a number is 0, as in River."""
        if "_by_row" not in vars(self) or (found := self._by_row.predict(self._flat(x))) is None:
            return self._no_prediction
        return given.get(found, found) if (given := self._labels.given) else found

    def set_params(self, **params: Any) -> Self:
        """Settings that can be retuned also hold for the rows that a fitted model learns next."""
        super().set_params(**params)
        if "_model" in vars(self):
            self._model.retune(self._settings())
        return self

    def mutate(self, new_attrs: dict[str, Any]) -> None:
        """River's name for retuning."""
        if fixed := sorted(new_attrs.keys() - self._mutable_attributes):
            raise StormtreeError(f"{fixed[0]!r} is not a setting that can be retuned")
        self.set_params(**new_attrs)

    @property
    def _mutable_attributes(self) -> set[str]:
        return self.get_params().keys() & preset(self.learner).LIVE

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_by_row"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if "_model" in state:
            self._set_model(self._model)

    def _set_model(self, model: StreamModel) -> None:
        self._model, self._by_row = model, model.row_by_row()

    def _knows(self, x: Mapping[str, Any]) -> bool:
        if "_model" not in vars(self):
            return False
        return self._model.codebook.schema.known.issuperset(x if type(x) is dict else x.keys())

    def _has_place_for(self, x: Mapping[str, Any]) -> bool:
        """Can the model learn the record with the columns and the types that it has?"""
        if "_model" not in vars(self):
            return False
        schema = self._model.codebook.schema
        unknown = x.keys() - schema.known
        return (
            unknown.issubset(schema.order)
            and all(cells.is_missing(x[name]) for name in unknown)
            and not (self._first_rows and self._first_rows.retyped(schema, [x]))
        )

    def _is_usual(self, label: Any) -> bool:
        """A quick test that a label needs none of a batch's checks."""
        return not cells.is_missing(label)

    def _flat(self, x: Mapping[str, Any]) -> Mapping[str, Any]:
        if self._knows(x) and not self._first_rows:
            return x
        x, schema = flatten(dict(x)), self._model.codebook.schema
        if not self._takes_any_record():
            require_known_column(schema, x)
        return self._first_rows.answerable(schema, x) if self._first_rows else x

    def _samples(self, X: Any) -> Samples:
        samples = super()._samples(X)
        if self._first_rows and samples.records:
            return Samples(list(map(self._flat, samples.records)))
        return samples

    def _takes_any_record(self) -> bool:
        return self._sparse or self._model.rows <= 1

    def _accept(
        self, X: Any, y: Any, classes: Any, sample_weight: Any = None
    ) -> tuple[Rows, np.ndarray | None]:
        """Check a batch of a stream, and make the model ready to learn it."""
        samples, first, declared = Samples(X), self._first_rows, checked_classes(classes)
        old = self._model.codebook.schema if "_model" in vars(self) else None
        if old and samples.records and not self._takes_any_record():
            require_known_column(old, samples.names or (), "X")
        changes = first.retyped(old, samples.records) if first and old else {}
        if old and changes:
            old = replace(old, kinds=tuple(map(changes.get, old.features, old.kinds)))
        all_text = bool(first and first.all_text) if old else samples.is_all_text()
        schema = samples.schema(y, old, isinstance(self, Regressor), all_text)
        if not cells.MISSING.isdisjoint(label for label in declared if isinstance(label, str)):
            schema = replace(schema, verbatim=schema.verbatim | {schema.target})
        everything = samples.rows(schema, y)
        rows, weights = self._weighted(everything, sample_weight)
        if first and changes:
            self._learn_again(first, schema)
        if old and samples.records and len(schema.features) > len(old.features):
            self._sparse = 2 * max(map(len, samples.records)) <= len(schema.order) + 1
        self._prepare(samples, schema, declared)
        if not samples.records or len(rows) >= SAMPLE_CELLS:
            self._first_rows = None
        elif first or not old:
            self._first_rows = first or FirstRows(all_text)
            each = checked_weights(1 if sample_weight is None else sample_weight, len(everything))
            self._keep(samples.records, samples.labels(y), each.tolist())
        return rows, weights

    def _prepare(self, samples: Samples, schema: Schema, declared: Sequence[Any]) -> None:
        """Start the model or give it new columns. Call this only once all rows are checked."""
        if "_model" not in vars(self):
            self._start(self._new_model(schema), named=samples.names is not None)
        elif schema != self._model.codebook.schema:
            self._model.widen(schema)
            self._set_model(self._model)
        if declared:
            self._labels.declare(declared, self._model.codebook)

    def _new_model(self, schema: Schema) -> StreamModel:
        return learner_class(self.learner).new(schema, self._settings(), self._threads())

    def _keep(self, records: Sequence[Any], labels: Sequence[Any], weights: list[float]) -> None:
        if first := self._first_rows:
            first.add(records, labels, weights)
            self._first_rows = first if first.are_needed() else None

    def _learn_again(self, first: FirstRows, schema: Schema) -> None:
        model, rows = self._new_model(schema), Samples(first.records).rows(schema, first.labels)
        model.learn(*self._weighted(rows, first.weights))
        self._set_model(model)


class StreamClassifier(Classifier, StreamEstimator):
    _multiclass = True  # for River

    def predict_proba_one(self, x: Mapping[str, Any]) -> dict[Any, float]:
        """The probability of each of `classes_`, or nothing before any label."""
        shares = self._by_row.probabilities(self._flat(x)) if "_by_row" in vars(self) else {}
        return self._labels.as_given(shares, self._model.codebook) if shares else shares

    def _is_usual(self, label: Any) -> bool:
        try:
            return label in self._labels.noted
        except TypeError:
            return False


class StreamRegressor(Regressor, StreamEstimator):
    _no_prediction = 0.0


register(StreamClassifier, StreamRegressor)
