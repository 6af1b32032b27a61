from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .stream import StreamClassifier, StreamEstimator, StreamRegressor


@dataclass(repr=False, eq=False, kw_only=True)
class _Forest(StreamEstimator):
    learner = "forest"
    _least_rows = 1_000

    trees: int | None = None
    period: int | None = None
    prune: float | None = None
    margin: float | None = None
    selection: str | None = None
    rule: str | None = None
    candidates: float | None = None
    lag: int | None = None
    buffer: int | None = None
    features: int | None = None
    memory: int | None = None
    seed: int | None = None
    classweights: Mapping[Any, float] | str | None = None
    recency: bool | None = None
    n_jobs: int | None = None


class ForestClassifier(_Forest, StreamClassifier):
    """A random forest that replaces its worst trees each period (after Liu and Chen, 2015).

    Parameters (None is the default in docs/forest.md):
        trees, features, seed: The forest's size, the features compared at a node, the random seed.
        period, lag: Rows between renewals, and from a period's end until its trees join.
        prune: The share of the trees that a renewal replaces.
        candidates, selection: Trees grown for each one that joins, and how they are ranked.
        margin: A row whose margin is at most this counts as hard.
        rule, buffer: Which rows are stored ("sampled" or "paper"), and how many if sampled.
        memory: The most MiB for the stored rows and the trees.
        classweights: The weights of some classes, as in {"fraud": 100}.
        recency: Whether `predict_one` and `test_then_train` also use the labels just seen.
        n_jobs: The number of threads, which never changes the model.

    >>> model = ForestClassifier()
    >>> for amount in range(1_000):
    ...     model.learn_one({"amount": amount % 10}, "high" if amount % 10 > 6 else "low")
    >>> model.predict([{"amount": 9}, {"amount": 2}]).tolist()
    ['high', 'low']
    """


class ForestRegressor(_Forest, StreamRegressor):
    """The forest of Liu and Chen (2015) for a number. It takes `ForestClassifier`'s parameters.

    >>> model = ForestRegressor().fit([[size % 10] for size in range(1_000)], [0, 5] * 500)
    >>> model.predict([[2], [3]]).round().tolist()
    [0.0, 5.0]
    """
