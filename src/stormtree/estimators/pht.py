from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

from .stream import StreamClassifier


@dataclass(repr=False, eq=False)
class PHTClassifier(StreamClassifier):
    """A Hoeffding tree for drifting streams (P-HT: Ji, Zhang, Lang, Zhang and Wang, 2017).

    Parameters (see docs/pht.md):
        learner: "pht", "cvfdt" or "vfdt". It gives the value of each setting that is None.
        windowsize, memory: The most rows in the window, and the most MiB for the model.
        nmin, delta, tau: Rows between tries at a split, the risk of a wrong one, the tie threshold.
        checkinterval, validityinterval: Rows between tests for drift, and of the inner nodes.
        testsamples: The rows on which an alternate subtree is compared.
        leaves, branching: How leaves predict, and how categories are split.
        forgetting, detection, alternates, refill: Which ways of following drift are in use.
        classweights: The weights of some classes, as in {"fraud": 100}.
        recency: Whether `predict_one` and `test_then_train` also use the labels just seen.
        n_jobs: The number of threads, which never changes the model.

    >>> model = PHTClassifier()
    >>> for amount in range(1_000):
    ...     model.learn_one({"amount": amount % 10}, "high" if amount % 10 > 6 else "low")
    >>> model.predict([{"amount": 9}, {"amount": 2}]).tolist()
    ['high', 'low']
    """

    _least_rows = 3_000

    learner: str = "pht"
    _: KW_ONLY
    windowsize: int | None = None
    nmin: int | None = None
    checkinterval: int | None = None
    validityinterval: int | None = None
    testsamples: int | None = None
    delta: float | None = None
    tau: float | None = None
    memory: int | None = None
    leaves: str | None = None
    branching: str | None = None
    forgetting: str | None = None
    detection: str | None = None
    alternates: str | None = None
    refill: str | None = None
    classweights: Mapping[Any, float] | str | None = None
    recency: bool | None = None
    n_jobs: int | None = None

    def events(self) -> list[dict[str, Any]]:
        """The latest 1,000 drifts, swaps, window changes and retunings, each with its `row`."""
        return self._fitted().events()
