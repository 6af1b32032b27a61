"""The forest's settings, and which can change live."""

from dataclasses import dataclass

from stormtree.base.settings import between, one_of
from stormtree.learners.settings import StreamSettings

# Candidates are ranked by accuracy on S, by accuracy on S′, or by their margins on S′.
SELECTIONS = ("period", "buffer", "margin")
MAX_TREES, MAX_CANDIDATES = 1_000, 10


@dataclass(frozen=True)
class Settings(StreamSettings):
    family = "forest"
    LIVE = ("trees", "period", "prune", "margin", "selection", "classweights")

    trees: int = between(32, 1, MAX_TREES)
    period: int = between(2_000, 10, 100_000_000)
    prune: float = between(0.5, 0, 1)
    margin: float = between(0.0, -1, 1)
    selection: str = one_of(*SELECTIONS)
    rule: str = one_of("sampled", "paper")
    candidates: float = between(1.25, 1, MAX_CANDIDATES)
    lag: int = between(1_000, 0, 100_000_000)
    buffer: int = between(3_000, 10, 100_000_000)
    features: int = between(0, 0, 10_000)
    memory: int = between(256, 1, 1_000_000)
    seed: int = between(0, 0, 2**32 - 1)

    @property
    def paper(self) -> bool:
        return self.rule == "paper"


PRESETS = {"forest": Settings()}
