from collections.abc import Mapping
from typing import Any, cast

from sklearn.utils.validation import check_is_fitted

from stormtree.learners.pht.learner import Learner

from .stream import StreamClassifier


class PHTClassifier(StreamClassifier):
    """A Hoeffding tree for drifting streams (P-HT: Ji, Zhang, Lang, Zhang and Wang, 2017).

    X is a numpy array, a pandas or Arrow table, or a list of dicts. Text columns are categorical,
    cells may be missing, and categories, classes and named columns may appear at any time.

    `learner` is "pht", "cvfdt" or "vfdt". It gives the value of each setting that is None; they
    are described in docs/pht.md. `n_jobs` is the number of threads, which never changes the model.

    >>> model = PHTClassifier()
    >>> for amount in range(1_000):
    ...     model.learn_one({"amount": amount % 10}, "high" if amount % 10 > 6 else "low")
    >>> model.predict([{"amount": 9}, {"amount": 2}]).tolist()
    ['high', 'low']
    """

    def __init__(
        self,
        learner: str = "pht",
        *,
        windowsize: int | None = None,
        nmin: int | None = None,
        checkinterval: int | None = None,
        validityinterval: int | None = None,
        testsamples: int | None = None,
        delta: float | None = None,
        tau: float | None = None,
        memory: int | None = None,
        leaves: str | None = None,
        branching: str | None = None,
        forgetting: str | None = None,
        detection: str | None = None,
        alternates: str | None = None,
        refill: str | None = None,
        classweights: Mapping[Any, float] | str | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def events(self) -> list[dict[str, Any]]:
        """The latest 1,000 drifts, swaps, window changes and retunings, each with its `row`."""
        check_is_fitted(self)
        return cast(Learner, self._model).events()
