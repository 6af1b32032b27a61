"""Compiles every kernel, or loads it from the cache, so that the first row need not wait."""

import numpy as np

from stormtree.data.schema import NUMERIC, Schema
from stormtree.trees import interactions

from .learner import Learner
from .settings import Settings


def warm_up() -> None:
    settings = Settings(windowsize=200, validityinterval=100, forgetting="always")
    learner = Learner.new(Schema(("x",), (NUMERIC,), "y"), settings)
    values = np.arange(1_000.0)[None] % 10
    learner.run(values, (values[0] > 4).astype(np.int32))
    learner.answer(values)
    interactions.warm_up()
