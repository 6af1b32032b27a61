"""Batches of typed rows, made into one."""

from collections.abc import Sequence

import numpy as np

from .rows import Rows


def interleave(parts: Sequence[Rows], order: np.ndarray, categorical: Sequence[int]) -> Rows:
    """Some of the parts' rows. `order` counts through all the parts. It spoils them."""
    filled = [part for part in parts if len(part)] or [parts[0]]
    if len(filled) == 1 and len(order) == len(filled[0]):
        return filled[0]
    categories: list[list[str]] = [[] for _ in categorical]
    classes: list[object] = []
    for part in filled:
        for feature, texts, more in zip(categorical, categories, part.categories, strict=True):
            part.values[feature] += len(texts) * (part.values[feature] >= 0)
            texts += more
        part.labels = part.labels + part.labels.dtype.type(len(classes)) * (part.labels >= 0)
        classes += part.classes
    values = np.concatenate([part.values for part in filled], axis=1).take(order, axis=1)
    labels = np.concatenate([part.labels for part in filled])[order]
    return Rows(values, categories, labels, classes)
