"""The learners as scikit-learn estimators. River can drive the stream learners too."""

import os
from importlib import import_module
from typing import Any

from stormtree.learners import model_file

_PREFIXES = {"pht": "PHT", "sprint": "Sprint", "forest": "Forest"}


def load(path: str | os.PathLike[str]) -> Any:
    """Open a model that `save` or `stormtree train --save` wrote, as its learner's estimator."""
    model, notes = model_file.read(path)
    family = model.settings.family
    name = _PREFIXES[family] + ("Regressor" if model.codebook.schema.regression else "Classifier")
    return getattr(import_module(f"{__name__}.{family}"), name)._from_model(model, notes)
