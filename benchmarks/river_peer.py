"""Times `predict_one` and `learn_one`, for River's learners or any model that has them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import pyarrow as pa
from river.forest import ARFClassifier, ARFRegressor
from river.tree import HoeffdingAdaptiveTreeClassifier

from benchmarks import streams
from benchmarks.scoring import score
from benchmarks.timing import best_seconds


class RowByRow(NamedTuple):
    rate: float
    accuracy: float


def adaptive_tree(schema: pa.Schema) -> HoeffdingAdaptiveTreeClassifier:
    nominal = streams.nominal_columns(schema)
    return HoeffdingAdaptiveTreeClassifier(nominal_attributes=nominal or None, seed=1)


def forest(schema: pa.Schema, regression: bool = False) -> Any:
    """River's adaptive random forest, with its default of ten trees."""
    new = ARFRegressor if regression else ARFClassifier
    return new(nominal_attributes=streams.nominal_columns(schema) or None, seed=1)


def predictions(model: Any, table: pa.Table) -> list[Any]:
    """Test-then-train, with labels at once."""
    made = []
    for row, label in zip(*(part.to_pylist() for part in streams.split_target(table)), strict=True):
        made.append(model.predict_one(row))
        model.learn_one(row, label)
    return made


def row_by_row(new_model: Callable[[], Any], table: pa.Table) -> RowByRow:
    """Test-then-train on dicts that are built before the clock starts."""
    rows, labels = (part.to_pylist() for part in streams.split_target(table))
    answers = []

    def run() -> None:
        model = new_model()
        answers.clear()
        for row, label in zip(rows, labels, strict=True):
            answers.append(model.predict_one(row))
            model.learn_one(row, label)

    seconds = best_seconds(run)
    return RowByRow(len(rows) / seconds, score(labels, answers).accuracy)


def measure(table: pa.Table) -> RowByRow:
    return row_by_row(lambda: adaptive_tree(table.schema), table)
