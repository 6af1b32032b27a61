"""Follows the encoder when classes die, or targets turn out to be wild.

Codes of categories need nothing. One is freed only when no stored row has it, and a tree that
still tests it treats its next owner no worse than any other category that the tree has not seen.
"""

from typing import TYPE_CHECKING

import numpy as np

from stormtree.learners.encoding.recoding import Recoding, new_codes

from .leaves import ANSWER

if TYPE_CHECKING:
    from .forest import Forest


def recode(forest: Forest, recoding: Recoding) -> None:
    if recoding.classes is not None:
        _keep_classes(forest, recoding.classes)
    if recoding.targets is not None:
        _clip_targets(forest, *recoding.targets)


def _keep_classes(forest: Forest, kept: np.ndarray) -> None:
    renamed, history, clock = new_codes(kept), forest.history, forest.clock
    leaves = forest.ensemble.leaves.take(np.r_[:ANSWER, ANSWER + kept], axis=2)
    shares = leaves[..., ANSWER:]
    # The living classes divide the share of the dead ones. `cumsum` adds in a fixed order.
    shares += np.maximum(1 - shares.cumsum(axis=2)[..., -1:], 0) / len(kept)
    forest.ensemble = forest.ensemble._replace(leaves=leaves)

    targets = forest.buffer.records["target"]
    targets[:] = renamed.take(targets.astype(np.intp), mode="clip")
    if request := forest.request:
        targets = renamed[request.sample.targets.astype(np.intp)].astype(float)
        sample = request.sample._replace(targets=targets)
        forest.request = request._replace(sample=sample, outputs=len(kept))

    clock["last_labels"] = renamed.take(clock["last_labels"], mode="clip")
    clock["outputs"] = len(kept)
    traces = history.traces[np.r_[0, 1 + kept]][..., kept]
    forest.history = history._replace(traces=traces, trust=history.trust[:, kept])
    forest.reserve_outputs(len(kept))


def _clip_targets(forest: Forest, low: float, high: float) -> None:
    clock, members, span = forest.clock, forest.ensemble.members, high - low
    for numbers in (forest.buffer.records["target"], forest.ensemble.leaves[..., ANSWER]):
        np.clip(numbers, low, high, out=numbers)
    if request := forest.request:
        sample = request.sample._replace(targets=request.sample.targets.clip(low, high))
        forest.request = request._replace(sample=sample, tolerance=min(request.tolerance, span))
    members["loss"] = np.minimum(members["loss"], span**2)
    members["weight"] = members["errors"] = members["squares"] = 0
    clock["recent_score"] = min(clock["recent_score"], span / 4)
    clock["cues"] = clock["trust"] = 0
