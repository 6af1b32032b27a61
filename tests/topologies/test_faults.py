"""A short run of the fault suite. `python -m benchmarks.faults` runs all of it."""

from fault_suite.faults import strike
from fault_suite.trial import Trial

FAULTS = ["redis loses writes", "kill pht/parallel", "damaged checkpoint", "full output"]


def test_nothing_is_lost_or_learned_twice(cluster, tmp_path):
    trial = Trial(cluster, tmp_path, seed=7, rows=200_000, output="file", tasks=2, workers=2)
    with trial.running():
        assert [name for name, _ in strike(trial, FAULTS)] == FAULTS
        trial.finish()
