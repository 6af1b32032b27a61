"""What commands, estimators and model files may ask of every learner."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np

from stormtree.base.settings import BaseSettings

if TYPE_CHECKING:
    from stormtree.data.codebook import Codebook
    from stormtree.trees.predictor import Predictor


class Model(Protocol):
    codebook: Codebook

    @property
    def settings(self) -> BaseSettings: ...

    @property
    def rows(self) -> int: ...

    def answer(self, values: np.ndarray) -> np.ndarray:
        """What `predictor()` would answer for rows of encoded values."""

    def predictor(self) -> Predictor: ...

    def summary(self) -> dict[str, Any]:
        """The figures that `train` and `status` show."""

    def fingerprint(self) -> str: ...

    def to_parts(self) -> dict[str, Any]: ...

    @classmethod
    def from_parts(cls, parts: Mapping[str, Any], threads: int = 1) -> Self: ...
