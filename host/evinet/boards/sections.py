"""What the tables of a node's settings have in common."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from evinet.boards.chips import Chip, Use
from evinet.channels import CHANNELS
from evinet.errors import EvinetError

Entry = dict[str, Any]  # one sensor as the node's driver is given it: see the modules of `evinode.sensors`
Pair = tuple[float, float]
Pin = Annotated[int, Field(strict=True)]
Lower = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
Names = Annotated[
    list[str],
    BeforeValidator(lambda value: value.split(",") if isinstance(value, str) else value),
    Field(min_length=1),
]


class Section(BaseModel):
    """A table of the settings. A misspelt key is an error, and no value shows in an error's text."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, hide_input_in_errors=True)


class SensorSection(Section):
    """One [[sensors]] table."""

    def pins(self) -> dict[str, tuple[int, Use]]:
        """Each pin that it needs and what for, by its key."""
        return {}

    def check(self, chip: Chip) -> None:
        for pin, use in self.pins().values():
            chip.check_pin(pin, use)

    def entry(self, features: Sequence[str]) -> Entry:
        """`features` are the channels that the node's model reads."""
        raise NotImplementedError


def channel_name(written: str, features: Sequence[str]) -> str:
    """The channel that a user means: one of the model's, a known one such as "Hydrogen", or their own."""
    if written in features:
        return written
    folded = written.strip().casefold()
    known = next((each.name for each in CHANNELS.values() if each.title == folded.replace("_", " ")), folded)
    for name in folded, known:
        if feature := next((feature for feature in features if feature.casefold() == name), None):
            return feature
    if not re.fullmatch("[a-z0-9_]{1,32}", known):
        raise EvinetError(
            f"{json.dumps(written, ensure_ascii=False)} cannot name a channel; use one of "
            f"{', '.join(dict.fromkeys([*features, *CHANNELS]))}, or up to 32 of a-z, 0-9 and _"
        )
    return known


def channel_names(written: Iterable[str], features: Sequence[str]) -> list[str]:
    names = [channel_name(name, features) for name in written]
    if twice := [name for name in names if names.count(name) > 1]:
        raise EvinetError(f"{twice[0]} is given twice")
    return names
