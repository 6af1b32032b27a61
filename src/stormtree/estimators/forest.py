from collections.abc import Mapping
from typing import Any

from .stream import StreamClassifier, StreamEstimator, StreamRegressor


class _Forest(StreamEstimator):
    learner = "forest"

    def __init__(
        self,
        *,
        trees: int | None = None,
        period: int | None = None,
        prune: float | None = None,
        margin: float | None = None,
        selection: str | None = None,
        rule: str | None = None,
        candidates: float | None = None,
        lag: int | None = None,
        buffer: int | None = None,
        features: int | None = None,
        memory: int | None = None,
        seed: int | None = None,
        classweights: Mapping[Any, float] | str | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())


class ForestClassifier(_Forest, StreamClassifier):
    """A random forest that replaces its worst trees each period (after Liu and Chen, 2015).

    X is a numpy array, a pandas or Arrow table, or a list of dicts. Text columns are categorical,
    cells may be missing, and categories, classes and named columns may appear at any time.

    A setting that is None has its default; they are described in docs/forest.md. `n_jobs` is the
    number of threads, which never changes the model.

    >>> model = ForestClassifier()
    >>> for amount in range(1_000):
    ...     model.learn_one({"amount": amount % 10}, "high" if amount % 10 > 6 else "low")
    >>> model.predict([{"amount": 9}, {"amount": 2}]).tolist()
    ['high', 'low']
    """


class ForestRegressor(_Forest, StreamRegressor):
    """`ForestClassifier` for a target that is a number.

    >>> model = ForestRegressor().fit([[size % 10] for size in range(1_000)], [0, 5] * 500)
    >>> model.predict([[2], [3]]).round().tolist()
    [0.0, 5.0]
    """
