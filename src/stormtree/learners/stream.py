"""What the stream learners share in one process: rows pass their encoder, and then reach them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, Protocol, Self

import numpy as np

from stormtree.base.errors import StormtreeError
from stormtree.data import cells
from stormtree.data.codebook import Codebook
from stormtree.data.columns import MAX_TARGET
from stormtree.data.rows import Rows
from stormtree.data.schema import Schema

from .encoding.encoder import Encoded, Encoder
from .encoding.recoding import Recoding


class SingleRow(Protocol):
    """Learns or answers one encoded row, with as few Python calls as possible."""

    def learn(self, values: Any, target: Any, weight: float) -> None: ...

    def predict(self, values: Any) -> Any:
        """A class code or a number, or None before any row is learned."""

    def shares(self) -> np.ndarray:
        """The probabilities behind the last prediction."""


class StreamModel(ABC):
    """A model that can always learn more. It also meets the contract of every `Model`."""

    codebook: Codebook
    encoder: Encoder

    @property
    @abstractmethod
    def rows(self) -> int: ...

    @abstractmethod
    def answer(self, values: np.ndarray) -> np.ndarray: ...

    @classmethod
    @abstractmethod
    def new(cls, schema: Schema, settings: Any, threads: int = 1) -> Self: ...

    @abstractmethod
    def run(self, values: np.ndarray, labels: np.ndarray, weights: Any = None) -> None:
        """Learn encoded rows."""

    @abstractmethod
    def test_then_train(self, rows: Encoded, shares: np.ndarray) -> np.ndarray:
        """Like `run`, but before each row predict the one that is asked about, or else itself.

        A prediction is NaN before any row is learned. The probabilities go into `shares`, which
        may have no columns.
        """

    @abstractmethod
    def stored_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """The values and the labels of all the rows that it holds."""

    @abstractmethod
    def recode(self, recoding: Recoding) -> None: ...

    @abstractmethod
    def retune(self, settings: Any) -> None:
        """From the next row on, follow those of the settings that can change."""

    @abstractmethod
    def widen(self, schema: Schema) -> None:
        """Go on with a schema that has more features at its end."""

    @abstractmethod
    def single_row(self) -> SingleRow: ...

    def learn(self, rows: Rows, weights: np.ndarray | None = None) -> None:
        for encoded in self.encode(rows, weights):
            self.run(*encoded.learnable())

    def encode(
        self, rows: Rows, weights: np.ndarray | None = None, delay: int = 0
    ) -> Iterator[Encoded]:
        """`Encoder.encode`, with each recoding made."""
        self.encoder.check_batch(rows)
        lowest = 0
        for step in self.encoder.encode(rows, self.stored_rows, weights, delay):
            if isinstance(step, Recoding):
                self.recode(step)
                continue
            lowest = 0 if self.codebook.schema.regression else min(lowest, step.labels.min())
            yield step
        if lowest:
            self.encoder.check_skipped(lowest)

    def row_by_row(self) -> RowByRow:
        return RowByRow(self)


class RowByRow:
    """Learns and predicts one record at a time."""

    def __init__(self, model: StreamModel) -> None:
        self._model, self._row = model, model.single_row()
        self._codebook, self._encoder = model.codebook, model.encoder
        self._regression = model.codebook.schema.regression

    def learn(self, record: Mapping[str, Any], label: Any, weight: float) -> None:
        encoder, values = self._encoder, self._codebook.cells_of(record)
        label = _number(label) if self._regression else label
        target, weight = encoder.encode_one(values, label, weight)
        if learnable := self._regression or target >= 0:
            self._row.learn(values, target, weight)
        if recoding := encoder.review(self._model.stored_rows):
            self._model.recode(recoding)
        if not learnable:
            encoder.check_skipped(target)

    def predict(self, record: Mapping[str, Any]) -> Any:
        found = self._row.predict(self._codebook.encode_one(record))
        return found if found is None or self._regression else self._codebook.classes[found]

    def probabilities(self, record: Mapping[str, Any]) -> dict[Any, float]:
        if self._row.predict(self._codebook.encode_one(record)) is None:
            return {}
        return dict(zip(self._codebook.classes, self._row.shares().tolist(), strict=True))


def _number(label: Any) -> float:
    try:
        number = cells.number(label)
    except cells.BadCell as error:
        raise StormtreeError(f"the label: {error}") from None
    if not abs(number) <= MAX_TARGET:
        raise StormtreeError(f"the label is {number:g}, and the limit is ±{MAX_TARGET:g}")
    return number
