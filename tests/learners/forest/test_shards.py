"""The scheduler and the tree shards, as on Storm but in one process."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from stormtree import ForestClassifier, ForestRegressor
from stormtree.base.packing import pack, unpack
from stormtree.data.samples import Samples
from stormtree.jobs.training.forest_scheduler import Scheduler
from stormtree.learners.driver import drive
from stormtree.learners.forest.settings import SELECTIONS
from stormtree.learners.forest.shard import TreeShard
from stormtree.learners.pool import WorkerPool
from support import mixed_table


def learn_on_shards(forest, values, labels, tasks, batch_rows):
    """Do what ForestBolt and the TreesBolts do, and return the number of round trips."""
    scheduler, shards = Scheduler(forest, tasks), [TreeShard(WorkerPool(1)) for _ in range(tasks)]
    trips = []

    def answer(request):
        trips.append(request)
        pairs = zip(shards, unpack(pack(request.arguments)), strict=True)
        return [unpack(pack(shard.run(*arguments))) for shard, arguments in pairs]

    batches = (slice(start, start + batch_rows) for start in range(0, len(labels), batch_rows))
    for rows in batches:
        drive(scheduler.learn(values[:, rows], labels[rows]), answer)
        drive(scheduler.use_pause(), answer)
    return len(trips)


def test_a_period_takes_one_round_trip():
    X, y = mixed_table(12_000)
    model = ForestClassifier(trees=4, period=500, lag=200).partial_fit(X[:2_000], y[:2_000])
    (rows,) = model._model.encode(Samples(X[2_000:]).rows(model._model.codebook.schema, y[2_000:]))
    assert 20 <= learn_on_shards(model._model, *rows[:2], tasks=2, batch_rows=10_000) <= 22


@settings(max_examples=20)
@given(
    options=st.fixed_dictionaries(
        {
            "trees": st.integers(1, 6),
            "period": st.integers(10, 400),
            "lag": st.sampled_from([0, 1, 50, 10_000]),
            "prune": st.sampled_from([0, 0.3, 1]),
            "margin": st.sampled_from([-1, 0, 1]),
            "selection": st.sampled_from(SELECTIONS),
            "rule": st.sampled_from(["sampled", "paper"]),
            "buffer": st.integers(10, 500),
        }
    ),
    regression=st.booleans(),
    cut=st.integers(1, 1_199),
    tasks=st.integers(1, 4),
    batch_rows=st.sampled_from([7, 130, 1_200]),
)
def test_any_settings_give_one_model_across_restarts_tasks_and_batches(
    options, regression, cut, tasks, batch_rows
):
    X, y = mixed_table(1_200, drift_at=700)
    y = (y == "yes") + X["noise"].fillna(0).to_numpy() if regression else y
    new = ForestRegressor if regression else ForestClassifier
    whole, first = new(**options).partial_fit(X, y), new(**options).partial_fit(X[:cut], y[:cut])
    resumed = type(first._model).from_parts(unpack(pack(first._model.to_parts())))
    rows = Samples(X[cut:]).rows(first._model.codebook.schema, y[cut:])
    for encoded in resumed.encode(rows):
        learn_on_shards(resumed, *encoded[:2], tasks, batch_rows)
    assert resumed.fingerprint() == whole.fingerprint_
    assert np.isfinite(whole._answer(X)).all()
