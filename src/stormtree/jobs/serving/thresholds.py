"""Chooses the likeliest class, or the positive class when its probability reaches a threshold."""

from typing import TYPE_CHECKING

import numpy as np

from stormtree.base.errors import StormtreeError
from stormtree.data.cells import class_key
from stormtree.data.class_weights import weights_by_class

if TYPE_CHECKING:
    from stormtree.trees.predictor import Predictor

_USUAL_POSITIVES = ("1", "true", "yes")


def positive_class(predictor: Predictor, named: str | None, classweights: str = "") -> int:
    """The code of the class that a threshold is about."""
    keys = predictor.codebook.class_keys()
    if named is not None:
        if class_key(named, keys) not in keys:
            raise StormtreeError(f"positive is {named!r:.60}, but the model has no such class")
        return keys.index(class_key(named, keys))
    weights = weights_by_class(classweights, predictor.codebook)
    if len(weights) and np.count_nonzero(weights == weights.max()) == 1:
        return int(weights.argmax())
    real = [code for code in range(len(keys)) if code not in predictor.strays] or [0]
    usual = [code for code in real if str(keys[code]).lower() in _USUAL_POSITIVES]
    if len(real) == 2 and len(usual) == 1:
        return usual[0]
    return real[predictor.tree.counts.sum(axis=0)[real].argmin()]


def choose(probabilities: np.ndarray, threshold: float | None, positive: int | None) -> np.ndarray:
    """Each row's class code. Below its threshold, the positive class yields to the next best."""
    if threshold is None or positive is None:
        return probabilities.argmax(axis=1)
    others = np.where(np.arange(probabilities.shape[1]) == positive, -1, probabilities)
    return np.where(probabilities[:, positive] >= threshold, positive, others.argmax(axis=1))
