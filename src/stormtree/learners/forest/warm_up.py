"""Compile every kernel, or load it from the cache, so that the first row need not wait."""

import numpy as np

from stormtree.data.schema import NUMERIC, Schema
from stormtree.trees import interactions

from .learner import Learner
from .settings import Settings


def warm_up() -> None:
    learner = Learner.new(Schema(("x",), (NUMERIC,), "y", regression=True), Settings(trees=2))
    values = np.arange(40.0)[None] % 10
    learner.run(values, values[0])
    learner.answer(values)
    interactions.warm_up()
