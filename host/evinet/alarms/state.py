"""The stored form of an asset's alarm state: JSON by field name, with Infinity for "never"."""

from dataclasses import dataclass, field
from functools import cache
from typing import Literal

from pydantic import ConfigDict, TypeAdapter, with_config
from pydantic_core import from_json

from evinet.alarms.ledger import Ledger
from evinet.alarms.source import SourceWatch
from evinet.alarms.version_1 import upgraded
from evinet.errors import EvinetError

VERSION = 2


@with_config(ConfigDict(ser_json_inf_nan="constants"))
@dataclass(slots=True)
class State:
    """Renaming a field of any class in here changes the stored form, and needs a new version."""

    ledger: Ledger
    sources: dict[str, SourceWatch] = field(default_factory=dict)
    version: Literal[2] = 2


@cache
def _adapter() -> TypeAdapter[State]:
    return TypeAdapter(State)


def dump(state: State) -> bytes:
    return _adapter().dump_json(state)


def load(blob: bytes) -> State:
    try:
        stored = from_json(bytes(blob))
        version = stored[0] if isinstance(stored, list) else stored["version"]
        if version in (1, VERSION):
            return _adapter().validate_python(upgraded(stored) if version == 1 else stored)
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise EvinetError(f"the stored alarm state is damaged: {str(error).splitlines()[0]}") from None
    raise EvinetError(f"the stored alarm state has version {version!r}; this evinet reads up to {VERSION}")
