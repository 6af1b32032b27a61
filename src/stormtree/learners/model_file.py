"""Models in files."""

import os
from pathlib import Path

from stormtree.base.serialization import deserialize, refusing_damage, serialize
from stormtree.base.writing import replacing

from .contract import Model
from .registry import learner_class


def save(learner: Model, path: str | os.PathLike[str], **notes: object) -> None:
    """Write the whole model. An older file stays as it is until the new one is complete."""
    content = serialize({"learner": learner.settings.family, "notes": notes} | learner.to_parts())
    with replacing(path, private=True) as file:  # A model holds rows of the user's data.
        file.write(content)


def read(path: str | os.PathLike[str]) -> tuple[Model, dict]:
    """The model, and the notes that it was saved with."""
    parts = deserialize(Path(path).read_bytes(), str(path))
    with refusing_damage(str(path)):
        declared = dict(parts["notes"]).get("declared", [])
        if type(declared) is not list or not set(map(type, declared)) <= {str, int, float, bool}:
            raise ValueError("its declared classes are not labels")
        return learner_class(parts["learner"]).from_parts(parts), {"declared": declared}
