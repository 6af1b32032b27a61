"""Where the benchmarks keep what they fetch and generate, outside the checkout."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

CACHE = Path(os.environ.get("STORMTREE_BENCHMARK_CACHE", "~/.cache/stormtree-benchmarks"))
CACHE = CACHE.expanduser().absolute()


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` on success, so no half-made entry is cached."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        draft = Path(scratch) / path.name
        yield draft
        draft.replace(path)
