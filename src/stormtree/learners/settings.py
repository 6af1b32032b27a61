"""The settings that every stream learner has."""

from dataclasses import dataclass, replace
from typing import Self

from stormtree.data.class_weights import WeightedSettings


@dataclass(frozen=True)
class StreamSettings(WeightedSettings):
    # Whether one row's answer also uses the labels just seen. Serving never has those.
    recency: bool = False

    def retuned(self, other: Self) -> Self:
        """`recency` changes no model, so it may always change."""
        return replace(super().retuned(other), recency=other.recency)
