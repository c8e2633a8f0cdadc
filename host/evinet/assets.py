"""Assets: each is one body of oil, or one machine."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Compartment = Literal["main_tank", "tap_changer"]
Fluid = Literal["mineral", "natural_ester", "synthetic_ester", "silicone"]

# How urgently an asset needs attention. In arrays a condition is its index here, and -1 is unknown.
CONDITIONS = ("normal", "watch", "investigate", "act")
UNKNOWN, NORMAL, WATCH, INVESTIGATE, ACT = range(-1, len(CONDITIONS))


class Limit(NamedTuple):
    """The levels of one channel, in its unit, above which an asset is at least in each condition.

    None leaves that level to the defaults.
    """

    watch: float | None = None
    investigate: float | None = None
    act: float | None = None


@dataclass(frozen=True)
class Asset:
    """An asset's record. None is not known."""

    id: str  # never changes, and is fit for a topic or an address
    name: str = ""  # any text, for people
    substation: str = ""
    compartment: Compartment = "main_tank"
    fluid: Fluid = "mineral"
    sealed: bool | None = None  # false if it breathes
    year: int | None = None  # of manufacture
    rating_mva: float | None = None
    model_id: bytes | None = None  # None: the site's model
    limits: Mapping[str, Limit] = field(default_factory=dict)  # the user's own, by channel
    retired: bool = False

    @property
    def display_name(self) -> str:
        return self.name or self.id


def name_key(name: str) -> str:
    """What two spellings of one asset's name share: they may differ in case and in spacing."""
    return "".join(name.casefold().split())
