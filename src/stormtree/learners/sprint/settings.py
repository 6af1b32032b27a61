"""SPRINT's settings."""

from dataclasses import dataclass

from stormtree.base.settings import BaseSettings, between


@dataclass(frozen=True)
class Settings(BaseSettings):
    family = "sprint"

    prune: bool = True
    max_depth: int = between(1_000_000_000, 1, 1_000_000_000)
    min_samples_leaf: int = between(1, 1, 1_000_000_000)
    memory: int = between(320, 1, 1_000_000)


PRESETS = {"sprint": Settings()}
