"""The timing rules, shared so that every learner is measured in the same way."""

import time
from collections.abc import Callable

PASSES = 2
WARM_UP_ROWS = 500_000


def best_seconds(run: Callable[[], object]) -> float:
    times = []
    for _ in range(PASSES):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return min(times)


def in_turns(*runs: Callable[[], object]) -> list[float]:
    """Each run's best of six. They take turns, so a busy machine slows them all alike."""
    rounds = [list(map(best_seconds, runs)) for _ in range(3)]
    return list(map(min, zip(*rounds, strict=True)))


def warm_rate(run: Callable[[], object], rows: int) -> float:
    """Rows a second. One pass over a short stream does not warm a JVM, so it gets more first."""
    for _ in range(WARM_UP_ROWS // rows):
        run()
    return rows / best_seconds(run)
