"""Random numbers that depend on a seed and an index alone, so that no state need be stored."""

import numpy as np

from stormtree.base.jit import inline


@inline
def random_bits(seed: int, index: int) -> int:
    """The output function of SplitMix64 (Steele, Lea and Flood, 2014), as 53 bits."""
    bits = np.uint64(seed) + np.uint64(index + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(11))  # type: ignore[return-value]


@inline
def uniform(seed: int, index: int) -> float:
    """A number in (0, 1]."""
    return (random_bits(seed, index) + 1) / 2.0**53
