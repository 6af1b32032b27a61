"""The learners by name. Each is imported only when it is needed."""

from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from typing import Any

from stormtree.base import folders
from stormtree.base.errors import StormtreeError

# Each learner's package has `settings.PRESETS`, `learner.Learner` and `warm_up.warm_up`.
FAMILIES = {"pht": "pht", "cvfdt": "pht", "vfdt": "pht", "sprint": "sprint", "forest": "forest"}


def preset(learner: str) -> Any:
    """A learner's default settings. This loads no kernel."""
    return _module(learner, "settings").PRESETS[learner]


def learner_with(changes: Mapping[str, Any]) -> str:
    """The first learner that takes these settings, or else the first that has their names."""
    names = {name.lower() for name in changes}
    fitting = [name for name in ("pht", "forest", "sprint") if names <= vars(preset(name)).keys()]
    for name in fitting:
        with suppress(StormtreeError):
            preset(name).changed(changes)
            return name
    return next(iter(fitting), "pht")


def learner_class(learner: str) -> Any:
    return _module(learner, "learner").Learner


def warm_up(learner: str) -> None:
    """Compile a learner's kernels, or load them from the cache."""
    module = _module(learner, "warm_up")
    with folders.compiling(FAMILIES[learner]):
        module.warm_up()


def _module(learner: str, name: str) -> Any:
    if learner not in FAMILIES:
        raise StormtreeError(f"unknown learner {learner!r}; choose from {', '.join(FAMILIES)}")
    return import_module(f"{__package__}.{FAMILIES[learner]}.{name}")
