"""P-HT's settings, the presets that make it VFDT or CVFDT, and which can change live."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

from stormtree.errors import StormtreeError


def _between(default: float, low: float, high: float) -> Any:
    return field(default=default, metadata={"range": (low, high)})


def _one_of(*choices: str) -> Any:
    return field(default=choices[0], metadata={"choices": choices})


@dataclass(frozen=True)
class Settings:
    windowsize: int = _between(200_000, 10, 100_000_000)
    pnum: int = _between(4, 1, 1_000)
    nmin: int = _between(100, 1, 1_000_000_000)
    checkinterval: int = _between(1_000, 10, 1_000_000_000)
    validityinterval: int = _between(20_000, 10, 1_000_000_000)
    testsamples: int = _between(1_000, 10, 1_000_000_000)
    delta: float = _between(1e-4, 1e-100, 0.5)
    tau: float = _between(0.25, 0, 100)
    memory: int = _between(256, 1, 1_000_000)
    leaves: str = _one_of("adaptive", "majority")
    branching: str = _one_of("auto", "binary", "multiway")
    forgetting: str = _one_of("drift", "always", "never")
    detection: str = _one_of("on", "off")
    alternates: str = _one_of("on", "off")
    refill: str = _one_of("on", "off")

    def changed(self, changes: Mapping[str, Any]) -> "Settings":
        """A copy with new values, given as numbers or as text under names in any case."""
        parsed = {name.lower(): parse(name, value) for name, value in changes.items()}
        return replace(self, **parsed)

    def to_json(self) -> dict[str, Any]:
        return {public_name(name): value for name, value in asdict(self).items()}


LIVE = (
    "windowsize",
    "Pnum",
    "nmin",
    "checkinterval",
    "validityinterval",
    "testsamples",
    "delta",
    "tau",
)

_CLASSIC = Settings(
    nmin=200, tau=0.05, leaves="majority", branching="multiway", detection="off", refill="off"
)
PRESETS = {
    "pht": Settings(),
    "cvfdt": replace(_CLASSIC, forgetting="always"),
    "vfdt": replace(_CLASSIC, forgetting="never", alternates="off"),
}
_FIELDS = {setting.name: setting for setting in fields(Settings)}


def preset(learner: str) -> Settings:
    if learner not in PRESETS:
        raise StormtreeError(f"unknown learner {learner!r}; choose from {', '.join(PRESETS)}")
    return PRESETS[learner]


def public_name(name: str) -> str:
    return "Pnum" if name == "pnum" else name


def parse(name: str, value: Any) -> Any:
    if name.lower() not in _FIELDS:
        known = ", ".join(map(public_name, _FIELDS))
        raise StormtreeError(f"unknown setting {name!r}; the settings are {known}")
    setting = _FIELDS[name.lower()]
    if choices := setting.metadata.get("choices"):
        if value not in choices:
            raise StormtreeError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
        return value
    low, high = setting.metadata["range"]
    whole = setting.type is int
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = float("nan")
    if not low <= number <= high or (whole and not number.is_integer()):
        kind = "a whole number" if whole else "a number"
        raise StormtreeError(f"{name} must be {kind} from {low:,} to {high:,}, not {value!r:.40}")
    return int(number) if whole else number
