"""Compile every kernel, or load it from the cache, so that a build need not wait."""

import numpy as np

from stormtree.data.rows import Rows
from stormtree.data.schema import NUMERIC, Schema
from stormtree.trees import interactions

from .learner import Learner
from .levels import merge_candidates, no_candidates
from .settings import Settings


def warm_up() -> None:
    labels = np.array([0, 0, 0, 0, 0, 0, 1, 1, 0, 0] * 10, np.int32)
    rows = Rows(np.arange(100)[None] % 10 / 4, [], labels, ["a", "b"])
    Learner.build(Schema(("x",), (NUMERIC,), "y"), Settings(), [rows]).answer(rows.values)
    merge_candidates([no_candidates(1), no_candidates(1)])
    interactions.warm_up()
