"""Decision trees that keep learning from Kafka, on Apache Storm or in one process."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stormtree.estimators import load
    from stormtree.estimators.forest import ForestClassifier, ForestRegressor
    from stormtree.estimators.pht import PHTClassifier
    from stormtree.estimators.sprint import SprintClassifier

__all__ = ["ForestClassifier", "ForestRegressor", "PHTClassifier", "SprintClassifier", "load"]


def __getattr__(name: str) -> Any:
    # Imported on demand, since scikit-learn would add a second to the start of every command.
    if name not in __all__:
        raise AttributeError(f"module 'stormtree' has no attribute {name!r}")
    family = name.removesuffix("Classifier").removesuffix("Regressor").lower()
    module = "estimators" if name == "load" else f"estimators.{family}"
    return getattr(import_module(f"stormtree.{module}"), name)
