"""Runs a learner in one process.

Each learner's core is a generator. It yields a request whenever it has work that can be done in
parallel, and is resumed with the result. On Storm, `jobs.training.driver` runs the same cores.
"""

from collections.abc import Callable, Generator
from typing import Any


def drive[Request, Result](
    core: Generator[Request, Any, Result], answer: Callable[[Request], Any]
) -> Result:
    """Answer each of the core's requests, and return its result."""
    reply = None
    while True:
        try:
            request = core.send(reply)
        except StopIteration as done:
            return done.value
        reply = answer(request)
