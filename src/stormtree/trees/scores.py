"""How good a stream of predictions was."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import orjson

from stormtree.data.schema import Schema

from .curves import Ranking, Trend

# PR-AUC takes time and memory for each class, so it is left out beyond this many.
MOST_RANKED_CLASSES = 32
# A class with fewer rows may be a junk label.
REAL_ROWS = 20


class _Scores:
    """A baseline repeats the newest label, `delay` rows old. The attributes' names are stored."""

    def __init__(self, delay: int = 0) -> None:
        self.trend, self.ranking = Trend(), Ranking()
        self._delay, self._earlier = delay, np.empty(0, np.int32)

    @property
    def rows(self) -> int:
        return self.trend.rows

    def _repeated(self, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The baseline's predictions, and the labels of the rows for which it had one."""
        known, gap = np.concatenate([self._earlier, labels]), self._delay + 1
        self._earlier = known[-gap:]
        return known[:-gap], known[gap:]

    def skip(self, labels: np.ndarray) -> None:
        """Pass over rows that nothing could have answered. The baseline still sees their labels."""
        self._repeated(labels)

    def to_parts(self) -> dict[str, Any]:
        return vars(self) | {"trend": vars(self.trend), "ranking": vars(self.ranking)}

    def restore(self, parts: Mapping[str, Any]) -> Self:
        vars(self).update(parts, trend=Trend(**parts["trend"]), ranking=Ranking(**parts["ranking"]))
        return self


class Scores(_Scores):
    """The scores of a classifier. A class code of -1 is no class, and never a hit."""

    def __init__(self, delay: int = 0) -> None:
        super().__init__(delay)
        self._repeats = self._dropped_hits = 0
        self._confusion = np.zeros((1, 1), np.int64)  # by 1 + label, then by 1 + prediction

    def add(
        self, predictions: np.ndarray, labels: np.ndarray, shares: np.ndarray | None = None
    ) -> None:
        """`shares` are each row's probabilities by class code, for PR-AUC."""
        self.trend.add((predictions == labels) & (labels >= 0))
        repeated, later = self._repeated(labels)
        self._repeats += int(np.count_nonzero((repeated == later) & (later >= 0)))
        size = max(labels.max(initial=0), predictions.max(initial=0)) + 2
        if size > len(self._confusion):
            self._confusion = np.pad(self._confusion, (0, size - len(self._confusion)))
        cells = (labels + 1) * len(self._confusion) + predictions + 1
        np.add.at(self._confusion.reshape(-1), cells, 1)
        if shares is not None and max(shares.shape[1], size - 1) <= MOST_RANKED_CLASSES:
            self.ranking.add(shares, labels)

    def rows_by_class(self, classes: int) -> np.ndarray:
        return np.pad(self._confusion[1:].sum(axis=1), (0, classes))[:classes]

    def keep(self, codes: np.ndarray, classes: int) -> None:
        """Number these of the classes anew. The others' rows stay counted, but under no class."""
        places = np.zeros(1 + classes, np.intp)
        places[1 + codes] = 1 + np.arange(len(codes))
        old, lines = self._confusion, places[: len(self._confusion)]
        self._dropped_hits += int(old.diagonal()[1:][lines[1:] == 0].sum())
        self._confusion = np.zeros((1 + len(codes),) * 2, np.int64)
        np.add.at(self._confusion, (lines[:, None], lines), old)
        self._earlier = (places[1 + self._earlier] - 1).astype(np.int32)
        self.ranking.keep(codes)

    def rarest(self) -> int:
        rows = self._confusion[1:].sum(axis=1)
        return int(np.where((rows > 0) & ~stray_classes(rows), rows, np.inf).argmin())

    def to_json(self, classes: Sequence[Any] = ()) -> dict[str, Any]:
        """`classes` name the codes. `confusion` is by true class, then by predicted class."""
        if not self._confusion.any():  # Migrated totals may have rows, but no confusion matrix.
            return {"rows": self.rows, "accuracy": self.trend.mean()}
        matrix, accuracy = self._confusion[1:, 1:], self.trend.mean() or 0.0
        names = [*map(class_name, classes), *map(str, range(len(classes), len(matrix)))]
        truths, predictions = self._confusion[1:].sum(axis=1), self._confusion[:, 1:].sum(axis=0)
        counted = int(self._confusion.sum())
        expected = float(truths @ (predictions / max(counted, 1)))
        # An area from only some of the rows would mislead.
        ranked = 0 < counted == self.ranking.counts[:1].sum()
        seen = np.flatnonzero(truths + predictions).tolist()
        rare = self.rarest() if ranked else 0
        area = {"pr_auc": self.ranking.area(rare), "pr_auc_class": names[rare]} if ranked else {}
        return {
            "rows": self.rows,
            "accuracy": accuracy,
            "recent_accuracy": self.trend.recent(),
            "kappa": _share(matrix.trace() + self._dropped_hits - expected, counted - expected)
            or 0.0,
            "repeat_last_label": _share(self._repeats, counted),
            **area,
            "classes": {
                names[code]: {
                    "rows": int(truths[code]),
                    "precision": _share(matrix[code, code], predictions[code]),
                    "recall": _share(matrix[code, code], truths[code]),
                    "pr_auc": self.ranking.area(code) if ranked else None,
                }
                for code in seen
            },
            "confusion": {
                names[code]: {names[g]: int(matrix[code, g]) for g in np.flatnonzero(matrix[code])}
                for code in seen
            },
        }


class Errors(_Scores):
    """The scores of a regression. A missing prediction, before the first label, counts as 0."""

    def __init__(self, delay: int = 0) -> None:
        super().__init__(delay)
        self._squared = self._changes = 0.0

    def add(self, predictions: np.ndarray, labels: np.ndarray, shares: Any = None) -> None:
        errors = np.nan_to_num(predictions) - labels
        self.trend.add(np.abs(errors))
        self._squared += float(np.square(errors).sum())
        repeated, later = self._repeated(labels)
        unguessed = labels[: len(labels) - len(later)]
        self._changes += float(np.abs(repeated - later).sum() + np.abs(unguessed).sum())

    def to_json(self, classes: Sequence[Any] = ()) -> dict[str, Any]:
        if not self.rows:
            return {"rows": 0, "mae": None, "rmse": None}
        return {
            "rows": self.rows,
            "mae": self.trend.mean(),
            "rmse": (self._squared / self.rows) ** 0.5,
            "recent_mae": self.trend.recent(),
            "repeat_last_label_mae": self._changes / self.rows,
        }


def stray_classes(rows: np.ndarray) -> np.ndarray:
    """Which classes have too few rows to be taken for the rare one. Two always remain."""
    stray = rows < REAL_ROWS
    stray[np.argsort(-rows, kind="stable")[:2]] = False
    return stray & (rows.max(initial=0) >= REAL_ROWS**2)


def scores_for(schema: Schema, delay: int = 0) -> Scores | Errors:
    return Errors(delay) if schema.regression else Scores(delay)


def class_name(label: Any) -> str:
    return label if isinstance(label, str) else orjson.dumps(label).decode()


def _share(part: Any, whole: Any) -> float | None:
    return float(part / whole) if whole else None
