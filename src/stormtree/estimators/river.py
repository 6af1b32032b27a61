"""What River's tools ask of an estimator. River itself is optional."""

from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

_INSTALLED = find_spec("river") is not None

if TYPE_CHECKING or not _INSTALLED:

    class Base: ...

else:
    from river.base import Base


class RiverMixin(Base):
    """River's `Estimator` cannot be the base, since scikit-learn refuses its `_more_tags`."""

    _supervised = True

    def __or__(self, other: Any) -> Any:
        from river.compose import Pipeline

        return Pipeline(self) | other

    def __ror__(self, other: Any) -> Any:
        from river.compose import Pipeline

        return Pipeline(other, self)

    @property
    def _tags(self) -> set[str]:
        return set()

    def _unit_test_skips(self) -> set[str]:
        """The order of the columns settles ties, roundings and random draws."""
        return {"check_shuffle_features_no_impact"}


def register(classifier: type, regressor: type) -> None:
    """River's metrics and ensembles test for its own classes."""
    if _INSTALLED:
        import river.base

        river.base.Classifier.register(classifier)
        river.base.Regressor.register(regressor)
