"""The forest's part in an epoch of training."""

from typing import Any

import numpy as np

from stormtree.data.codebook import Codebook
from stormtree.learners.encoding.recoding import Recoding
from stormtree.learners.forest import storage
from stormtree.learners.forest.forest import Forest
from stormtree.redis.checkpoints import read_learner, write_parts
from stormtree.redis.snapshots import Progress

from .driver import START, Request, Steps
from .forest_scheduler import Scheduler
from .stream import StreamTraining


class ForestTraining(StreamTraining):
    """The shards hold only what they were sent or can grow again, so they save nothing."""

    def resume(self, checkpoint: dict[str, Any] | None) -> None:
        model = self.model
        if checkpoint is None:
            self._forest = Forest(Codebook(model.schema), model.settings)
        else:
            self._forest = read_learner(model, checkpoint)
        self.encoder, self.stored_rows = self._forest.encoder, self._forest.stored_rows

    @property
    def rows(self) -> int:
        return self._forest.rows

    def retune(self, values: dict[str, Any]) -> None:
        self._forest.retune(self._forest.settings.changed(values))

    def assign_shards(self, assignment: list[int]) -> Steps:
        self._scheduler = Scheduler(self._forest, len(assignment))
        yield Request(START, [()] * len(assignment))

    def learn_rows(self, values: np.ndarray, labels: np.ndarray) -> Steps:
        return self._scheduler.learn(values, labels)

    def recode(self, recoding: Recoding) -> Steps:
        yield from ()
        self._forest.recode(recoding)

    def use_pause(self) -> Steps:
        return self._scheduler.use_pause()

    def save(self, name: str) -> Steps[Progress]:
        yield from ()
        parts = storage.to_parts(self._forest)
        return Progress(
            rows=self.rows,
            fingerprint=storage.fingerprint(parts, self._forest.codebook),
            summary=self._forest.summary(),
            checkpoint=write_parts(self.model, parts, name),
            predictor=self._forest.predictor,
        )
