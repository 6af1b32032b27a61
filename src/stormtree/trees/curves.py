"""Curves of any length in bounded memory: a score along the stream, and precision by recall."""

from dataclasses import dataclass, field

import numpy as np

RECENT_ROWS = 5_000
_MOST_POINTS = 256
# Probabilities are told apart to within 1.6% of their odds.
_BINS, _LOG_ODDS = 2_048, 16.0


@dataclass
class Trend:
    """The mean of a figure such as 1 for a hit: overall, recently, and per `width` rows."""

    rows: int = 0
    width: int = 100
    sums: np.ndarray = field(default_factory=lambda: np.zeros(_MOST_POINTS))
    latest: np.ndarray = field(default_factory=lambda: np.zeros(0))

    def add(self, figures: np.ndarray) -> None:
        first, self.rows = self.rows, self.rows + len(figures)
        while self.rows > self.width * _MOST_POINTS:
            self.sums = np.pad(self.sums[::2] + self.sums[1::2], (0, _MOST_POINTS // 2))
            self.width *= 2
        if len(figures):
            starts = np.maximum(np.arange(-(first % self.width), len(figures), self.width), 0)
            sums = np.add.reduceat(figures, starts, dtype=float)
            self.sums[first // self.width :][: len(sums)] += sums
            self.latest = np.concatenate([self.latest, figures[-RECENT_ROWS:]])[-RECENT_ROWS:]

    def mean(self) -> float | None:
        return float(self.sums.sum()) / self.rows if self.rows else None

    def recent(self) -> float | None:
        return float(self.latest.mean()) if len(self.latest) else None

    def points(self) -> list[tuple[int, float]]:
        """Each span's last row and its mean. A short last span joins the one before."""
        whole = max(self.rows // self.width, 1) if self.rows else 0
        ends = np.append(np.arange(1, whole) * self.width, self.rows)[:whole]
        sums = np.append(self.sums[: whole - 1], self.sums[whole - 1 :].sum())[:whole]
        return list(zip(ends.tolist(), (sums / np.diff(ends, prepend=0)).tolist(), strict=True))


@dataclass
class Ranking:
    """For each class, two histograms of its probability: on others' rows, and on its own."""

    counts: np.ndarray = field(default_factory=lambda: np.zeros((0, 2, _BINS), np.int64))

    def add(self, shares: np.ndarray, labels: np.ndarray) -> None:
        self._widen(max(shares.shape[1], labels.max(initial=0) + 1))
        for label, counts in enumerate(self.counts):
            share = shares[:, label] if label < shares.shape[1] else np.zeros(len(labels))
            with np.errstate(divide="ignore"):
                odds = np.log(share / np.maximum(1 - share, 0))
            bins = np.clip((odds / _LOG_ODDS + 1) * (_BINS / 2), 0, _BINS - 1).astype(np.intp)
            own = bins + _BINS * (labels == label)
            counts += np.bincount(own, minlength=2 * _BINS).reshape(2, _BINS)

    def keep(self, labels: np.ndarray) -> None:
        if len(self.counts):
            self._widen(labels.max(initial=0) + 1)
            self.counts = self.counts[labels]

    def _widen(self, classes: int) -> None:
        if (new := classes - len(self.counts)) > 0:
            earlier = self.counts[:1].sum()
            self.counts = np.pad(self.counts, ((0, new), (0, 0), (0, 0)))
            self.counts[-new:, 0, 0] = earlier

    def curve(self, label: int) -> tuple[np.ndarray, np.ndarray]:
        """Recall and precision as the threshold falls. Both are empty for a class with no rows."""
        others, own = self.counts[label, :, ::-1] if label < len(self.counts) else np.zeros((2, 0))
        hits, flagged = np.cumsum(own)[own > 0], np.cumsum(own + others)[own > 0]
        return hits / max(own.sum(), 1), hits / flagged

    def area(self, label: int) -> float | None:
        """PR-AUC, as average precision."""
        recall, precision = self.curve(label)
        return float(np.diff(recall, prepend=0) @ precision) if len(recall) else None
