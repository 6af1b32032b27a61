"""P-HT's settings, and the presets that make it VFDT or CVFDT."""

from dataclasses import dataclass, replace

from stormtree.base.settings import between, one_of
from stormtree.learners.settings import StreamSettings


@dataclass(frozen=True)
class Settings(StreamSettings):
    family = "pht"
    LIVE = (
        "windowsize", "Pnum", "nmin", "checkinterval", "validityinterval", "testsamples", "delta",
        "tau", "classweights",
    )  # fmt: skip

    windowsize: int = between(200_000, 10, 100_000_000)
    pnum: int = between(4, 1, 1_000)
    nmin: int = between(100, 1, 1_000_000_000)
    checkinterval: int = between(1_000, 10, 1_000_000_000)
    validityinterval: int = between(20_000, 10, 1_000_000_000)
    testsamples: int = between(1_000, 10, 1_000_000_000)
    delta: float = between(1e-4, 1e-100, 0.5)
    tau: float = between(0.25, 0, 100)
    memory: int = between(256, 1, 1_000_000)
    leaves: str = one_of("adaptive", "majority")
    branching: str = one_of("auto", "binary", "multiway")
    forgetting: str = one_of("drift", "always", "never")
    detection: str = one_of("on", "off")
    alternates: str = one_of("on", "off")
    refill: str = one_of("on", "off")


_CLASSIC = Settings(
    nmin=200, tau=0.05, leaves="majority", branching="multiway", detection="off", refill="off"
)
PRESETS = {
    "pht": Settings(),
    "cvfdt": replace(_CLASSIC, forgetting="always"),
    "vfdt": replace(_CLASSIC, forgetting="never", alternates="off"),
}
