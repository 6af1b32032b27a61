"""What commands, estimators and model files may ask of every learner."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np

from stormtree.base.settings import BaseSettings

if TYPE_CHECKING:
    from stormtree.data.codebook import Codebook
    from stormtree.data.rows import Rows
    from stormtree.data.schema import Schema
    from stormtree.trees.predictor import Predictor

# These mark a class code, or a number, that `StreamModel.run` is still to predict.
PENDING, PENDING_NUMBER = -2, -np.inf


class Model(Protocol):
    codebook: Codebook

    @property
    def settings(self) -> BaseSettings: ...

    @property
    def rows(self) -> int: ...

    def answer(self, values: np.ndarray) -> np.ndarray:
        """What `predictor()` would answer for rows of encoded values."""

    def predictor(self) -> Predictor: ...

    def summary(self) -> dict[str, Any]:
        """The figures that `train` and `status` show."""

    def fingerprint(self) -> str: ...

    def to_parts(self) -> dict[str, Any]: ...

    @classmethod
    def from_parts(cls, parts: Mapping[str, Any], threads: int = 1) -> Self: ...


class OneAtATime(Protocol):
    def learn(self, record: Mapping[str, Any], label: Any, weight: float) -> None: ...

    def predict(self, record: Mapping[str, Any]) -> Any: ...

    def probabilities(self, record: Mapping[str, Any]) -> dict[Any, float]: ...


class StreamModel(Model, Protocol):
    """A model that can always learn more."""

    @classmethod
    def new(cls, schema: Schema, settings: Any, threads: int = 1) -> Self: ...

    def learn(self, rows: Rows, weights: np.ndarray | None = None) -> None: ...

    def run(
        self,
        values: np.ndarray,
        labels: np.ndarray,
        weights: np.ndarray | None = None,
        predictions: np.ndarray = ...,
        delay: int = 0,
        shares: np.ndarray | None = None,
    ) -> None:
        """Learn encoded rows. Before each, predict the row `delay` later, if it is pending."""

    def predict_encoded(self, values: np.ndarray) -> np.ndarray:
        """Labels by the model as it stands; missing ones before it has learned any."""

    def retune(self, settings: Any) -> None:
        """From the next row on, follow those of the settings that can change."""

    def widen(self, schema: Schema) -> None:
        """Go on with a schema that has more features at its end."""

    def row_by_row(self) -> OneAtATime: ...
