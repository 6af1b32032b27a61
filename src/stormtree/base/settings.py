"""What every learner's settings have in common: ranges, parsing, and which can change live."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, ClassVar, Self

from .errors import StormtreeError

_SWITCH = dict.fromkeys(["true", "on", "yes", "1"], True)
_SWITCH |= dict.fromkeys(["false", "off", "no", "0"], False)


def between(default: float, low: float, high: float) -> Any:
    return field(default=default, metadata={"range": (low, high)})


def one_of(*choices: str) -> Any:
    """A setting with a few choices, of which the first is the default."""
    return field(default=choices[0], metadata={"choices": choices})


@dataclass(frozen=True)
class BaseSettings:
    family: ClassVar[str]  # the learner's package, which is also the name of its topology
    LIVE: ClassVar[tuple[str, ...]] = ()  # the Redis keys that retune a running topology

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """A copy with new values, given as numbers or as text under names in any case."""
        parsed = {name.lower(): self.parse(name, value) for name, value in changes.items()}
        return replace(self, **parsed)

    def retuned(self, other: Self) -> Self:
        """A copy with the other's live settings."""
        return self.changed({name: getattr(other, name.lower()) for name in self.LIVE})

    def to_json(self) -> dict[str, Any]:
        spelled = {name.lower(): name for name in self.LIVE}
        return {spelled.get(name, name): value for name, value in asdict(self).items()}

    def parse(self, name: str, value: Any) -> Any:
        setting = next((found for found in fields(self) if found.name == name.lower()), None)
        if setting is None:
            known = ", ".join(self.to_json())
            raise StormtreeError(f"unknown setting {name!r}; the settings are {known}")
        if choices := setting.metadata.get("choices"):
            if value not in choices:
                raise StormtreeError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
            return value
        if setting.type is bool:
            if str(value).lower() not in _SWITCH:
                raise StormtreeError(f"{name} must be true or false, not {value!r:.40}")
            return _SWITCH[str(value).lower()]
        low, high = setting.metadata["range"]
        whole = setting.type is int
        try:
            number = float(value)
        except TypeError, ValueError:
            number = float("nan")
        if not low <= number <= high or (whole and not number.is_integer()):
            kind = "a whole number" if whole else "a number"
            raise StormtreeError(
                f"{name} must be {kind} from {low:,} to {high:,}, not {value!r:.40}"
            )
        return int(number) if whole else number
