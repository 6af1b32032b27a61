"""The settings of the classify topology, which hold for every learner. All can be retuned."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from stormtree.base.errors import StormtreeError
from stormtree.base.settings import BaseSettings, between, one_of
from stormtree.data.cells import MAX_TEXT

EXPLAIN_OPTION = "stormtree.explain"


@dataclass(frozen=True)
class ServingSettings(BaseSettings):
    LIVE = ("threshold", "positive", "explain", "keyid", "labelwait", "labelrows", "labelmemory")

    threshold: float | None = between(None, 0, 1)  # type: ignore[arg-type]
    positive: str | None = None
    explain: str = one_of("off", "on")
    keyid: str = one_of("on", "off")
    labelwait: int = between(7 * 86_400, 0, 1_000_000_000)
    labelrows: int = between(2_000_000, 1, 1_000_000_000)
    labelmemory: int = between(1_024, 1, 1_000_000)

    def with_options(self, options: Mapping[str, Any]) -> Self:
        """Apply `-o stormtree.explain=on`. sparse reads the value as YAML, so "on" is True."""
        if (value := options.get(EXPLAIN_OPTION)) is None:
            return self
        return self.changed({"explain": {True: "on", False: "off"}.get(value, value)})

    def parse(self, name: str, value: Any) -> Any:
        if name.lower() == "threshold" and value in (None, "off"):
            return None
        if name.lower() != "positive":
            return super().parse(name, value)
        if len(text := str(value).strip()) > MAX_TEXT:
            raise StormtreeError(f"positive must name a class, not {text!r:.40}")
        return text if text and value is not None else None
