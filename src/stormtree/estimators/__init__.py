"""The learners as scikit-learn estimators. River can drive the stream learners too."""

import os
from importlib import import_module
from typing import Any

from stormtree.learners import model_file

_HOMES = {
    "PHTClassifier": "pht",
    "SprintClassifier": "sprint",
    "ForestClassifier": "forest",
    "ForestRegressor": "forest",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def load(path: str | os.PathLike[str]) -> Any:
    """Open a model that `save` or `stormtree train --save` wrote, as its learner's estimator."""
    model, notes = model_file.read(path)
    kind = "Regressor" if model.codebook.schema.regression else "Classifier"
    family = model.settings.family
    name = next(name for name, home in _HOMES.items() if home == family and name.endswith(kind))
    return __getattr__(name)._around(model, notes)
