"""All that a computer needs of a site to run a plant's nodes, and the file that brings it to a gateway.

It holds each node's own key and login, and nothing from which another node's could be worked out.
"""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from evinet.boards.authority import read_certificates
from evinet.boards.toml_files import read_small_file
from evinet.errors import EvinetError
from evinet.files import write_file
from evinet.mqtt.address import Endpoint
from evinode import net, wire

_MAX_BYTES = 64 << 20


class _Record(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", hide_input_in_errors=True, ser_json_bytes="hex", val_json_bytes="hex"
    )


class Login(_Record):
    username: str
    password: str = Field(repr=False)


class Broker(_Record):
    """With a `login`, all nodes share one connection. Otherwise each has its own, as a board does."""

    host: str
    port: int
    tls: bool = False
    authority: str | None = None  # PEM; None: those that the system trusts
    login: Login | None = None

    @classmethod
    def at(cls, endpoint: Endpoint) -> Self:
        username, password = endpoint.username, endpoint.password or ""
        return cls(
            host=endpoint.host,
            port=endpoint.port,
            tls=endpoint.tls,
            authority=_authority(endpoint.ca) if endpoint.ca else None,
            login=Login(username=username, password=password) if username else None,
        )

    def __str__(self) -> str:
        return str(Endpoint(self.host, self.port))


def _authority(path: Path) -> str:
    pem = b"\n".join(read_certificates(path, _MAX_BYTES))
    try:
        net.tls_context(pem)
    except (OSError, ValueError):
        raise EvinetError(f"{path} holds no PEM certificate; give the one that signed the broker's") from None
    return pem.decode()


class NodeKeys(_Record):
    asset_id: str
    asset_as_written: str  # in the plant file, so that a later change there is noticed
    model: str  # its id
    key: bytes = Field(repr=False, min_length=wire.KEY_BYTES, max_length=wire.KEY_BYTES)
    login: Login


class Keys(_Record):
    format: Literal["evinet-gateway"] = "evinet-gateway"
    version: Literal[1] = 1
    site: str
    broker: Broker
    nodes: dict[str, NodeKeys]
    models: dict[str, bytes] = Field(repr=False)  # each one's tables for a node, by id


def keys_file(plant: Path) -> Path:
    """Where a plant's keys are: plant.keys for plant.toml."""
    return plant.with_suffix(".keys")


def write_keys(path: Path, keys: Keys) -> None:
    write_file(path, keys.model_dump_json(indent=1) + "\n", private=True)


def read_keys(path: Path) -> Keys:
    try:
        return Keys.model_validate_json(read_small_file(path, _MAX_BYTES))
    except ValidationError as error:
        if any(each["loc"] == ("version",) for each in error.errors()):
            raise EvinetError(f"{path} is from a newer evinet; upgrade this one") from None
        raise EvinetError(f"{path} is damaged; write it again at the site, with --write-keys") from None
