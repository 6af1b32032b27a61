"""The setting that makes some classes count for more, for any learner that takes it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from stormtree.base.errors import StormtreeError
from stormtree.base.settings import BaseSettings

from .cells import BadCell, as_known, class_key

if TYPE_CHECKING:
    import numpy as np

    from .codebook import Codebook

_MIN, _MAX = 1e-6, 1e6


@dataclass(frozen=True)
class WeightedSettings(BaseSettings):
    # As in "fraud:100,refund:5". A class that is not named has the weight 1.
    classweights: str = ""

    def parse(self, name: str, value: Any) -> Any:
        if name.lower() != "classweights":
            return super().parse(name, value)
        if isinstance(value, Mapping):
            value = ",".join(f"{label}:{weight}" for label, weight in value.items())
        named_weights(str(value))
        return str(value).strip()


@lru_cache(maxsize=64)
def named_weights(text: str) -> Mapping[str, float]:
    """Each weight under its class's key. A class's name may itself hold commas and colons."""
    weights, pending = {}, ""
    for part in text.split(",") if text.strip() else ():
        label, _, number = (pending := pending + part).rpartition(":")
        try:
            key, weight = class_key(label), float(number)
        except BadCell, ValueError:
            pending += ","
            continue
        if key is None or not _MIN <= weight <= _MAX:
            break
        weights[key], pending = weight, ""
    if pending:
        raise StormtreeError(
            f"classweights must be like fraud:100,refund:5, with weights from {_MIN:g} to "
            f"{_MAX:,.0f}, not {text!r:.60}"
        )
    return weights


def weights_by_class(text: str, codebook: Codebook) -> np.ndarray:
    """The weight of each class code, or an empty array if no weight is set."""
    import numpy as np

    named = named_weights(text)
    keys = codebook.class_keys() if named else []
    return np.array([named.get(as_known(key, named), 1.0) for key in keys])


def unseen_classes(text: str, codebook: Codebook) -> dict[str, str]:
    """A line for a model's summary, since a misspelled class would silently change nothing."""
    keys = set(codebook.class_keys())
    unseen = [key for key in named_weights(text) if as_known(key, keys) not in keys]
    return {"weighted_but_unseen": ", ".join(sorted(unseen))} if unseen else {}
