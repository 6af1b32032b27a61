"""What a learner must change in its own state when the encoder changes what codes mean."""

from typing import NamedTuple

import numpy as np


class ColumnChange(NamedTuple):
    feature: int
    codes: int  # No code that is in use, or in a stored row, reaches this.
    unknown: int  # the code of a category that is new
    freed: np.ndarray  # codes that no stored row has, and that may now go to other categories
    # Categories that were coded by their groups, and now have codes of their own
    promoted: np.ndarray
    groups: np.ndarray


class Recoding(NamedTuple):
    columns: tuple[ColumnChange, ...] = ()
    # The codes of the classes that stay, which are numbered anew. No stored row has another.
    classes: np.ndarray | None = None
    # Targets outside this range have turned out to be wild.
    targets: tuple[float, float] | None = None


def new_codes(kept: np.ndarray) -> np.ndarray:
    """By old code, the new one or -1. With `take(mode="clip")`, any higher code gives -1 too."""
    codes = np.full(kept.max(initial=0) + 2, -1, np.int32)
    codes[kept] = np.arange(len(kept))
    return codes
