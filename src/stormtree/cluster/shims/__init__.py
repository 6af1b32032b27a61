"""The `storm`, `lein` and `redis-cli` commands, which install the real programs on first use."""

import sys
from collections.abc import Callable

from stormtree.base.errors import StormtreeError


def report(message: str) -> None:
    print(message, file=sys.stderr, flush=True)  # sparse parses stdout


def command(run: Callable[[list[str]], int]) -> Callable[[], int]:
    """Turn a function of the command's arguments into a console script."""

    def main() -> int:
        try:
            return run(sys.argv[1:])
        except StormtreeError as error:
            report(f"error: {error}")
            return 1

    return main
