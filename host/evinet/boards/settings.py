"""A node's settings as users write them, in a TOML file or as options, and as the node gets them."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import BaseModel, Field, SecretStr, ValidationError, field_validator, model_validator

from evinet.boards import profiles
from evinet.boards.authority import read_authority
from evinet.boards.chips import Chip, chip_named
from evinet.boards.ethernet import Ethernet, StaticAddress
from evinet.boards.modbus import Register, Status, WordOrderTest
from evinet.boards.sections import Entry, Section
from evinet.boards.sensors import TYPES, Custom, Sensor, node_entries
from evinet.boards.toml_files import VERSION, read_toml
from evinet.errors import EvinetError
from evinet.mqtt.address import Endpoint
from evinet.site.certificates import own_authority
from evinet.site.folder import Credentials
from evinet.site.names import check_name

S = TypeVar("S", bound=Section)


class Wifi(Section):
    ssid: str = Field(description="The name of a 2.4 GHz network.")
    password: SecretStr | None = Field(
        default=None, description='Asked for if missing. Give "" for an open network.'
    )

    @field_validator("ssid")
    @classmethod
    def _fits_a_beacon(cls, ssid: str) -> str:
        if not 1 <= len(ssid.encode()) <= 32:
            raise ValueError("a network's name has 1 to 32 bytes")
        return ssid

    @field_validator("password")
    @classmethod
    def _suits_wpa(cls, password: SecretStr) -> SecretStr:
        if not re.fullmatch(rb"|.{8,63}|[0-9a-fA-F]{64}", password.get_secret_value().encode()):
            raise ValueError('a Wi-Fi password has 8 to 63 characters, or is "" for an open network')
        return password


class Broker(Section):
    address: str = Field(
        description="A name or IPv4 address, with `:PORT` unless that is 1883 (8883 with TLS)."
    )
    ca: Path | None = Field(
        default=None, description="A PEM file of up to 8 KB, with the broker's authority. It turns TLS on."
    )
    username: str | None = Field(
        None,
        min_length=1,
        max_length=128,
        description="Only for a broker with logins of its own. Otherwise the site gives each node one.",
    )
    password: SecretStr | None = Field(None, max_length=128, description="Goes with `username`.")

    @model_validator(mode="after")
    def _complete(self) -> Self:
        endpoint = self.endpoint
        if self.ca is None and (endpoint.tls or endpoint.port == 8883):
            raise ValueError(
                "this address is for TLS, and a node trusts no authority until you give it `ca`, "
                "or run `evinet serve --tls` once"
            )
        if self.username and self.password is None:
            raise ValueError("a username needs a password")
        return self

    @property
    def endpoint(self) -> Endpoint:
        return Endpoint.parse(self.address.strip(), ca=self.ca)


class _Sampling(Section):
    """What a node needs wherever it runs."""

    interval_s: float = Field(3600, strict=True, ge=1, le=86400, description="Seconds between readings.")
    sensors: list[Sensor] = Field([], max_length=16, description="One table for each sensor.")

    def _timing(self) -> dict[str, float]:
        # A reading is sent once it is written, and the host calls a node silent after three intervals.
        return {"interval_s": self.interval_s, "write_gap_s": min(10, 1.5 * self.interval_s)}


class PolledNode(_Sampling):
    """One [[nodes]] table of a plant file: a node that runs on a computer."""

    node: str = Field(description="The node's name, which no other node of the site has.")
    asset: str = Field(min_length=1, description="The name or id of the asset that it measures.")


class Settings(_Sampling):
    """The settings of a node on a board."""

    version: int = Field(default=VERSION, description="The format of this file.")
    chip: str | None = Field(
        default=None,
        description="esp32, esp32s2, esp32s3, esp32c3 or esp32c6. If it is given, another chip is refused.",
    )
    ntp_host: str | None = Field(
        None,
        pattern=r"^[A-Za-z0-9.-]{1,253}$",
        description="A time server, for checking a certificate's dates after months without power.",
    )
    wifi: Wifi | None = Field(default=None, description="The wireless network.")
    ethernet: Ethernet | None = Field(default=None, description="A wired network, in place of Wi-Fi.")
    static_ip: StaticAddress | None = Field(default=None, description="A fixed address, in place of DHCP.")
    broker: Broker | None = Field(default=None, description="Where the node sends its readings.")

    @model_validator(mode="after")
    def _one_network(self) -> Self:
        if self.wifi and self.ethernet:
            raise ValueError("a node is on Wi-Fi or on Ethernet; leave one of them out")
        return self

    def missing(self) -> list[str]:
        """What a node still needs before it can report, each with the option that gives it."""
        needs = {
            "the network (--wifi or --ethernet)": self.wifi or self.ethernet,
            "the Wi-Fi password (--wifi-password)": not self.wifi or self.wifi.password is not None,
            "the broker's address (--broker)": self.broker,
            "a sensor (--sensor; `--sensor demo` needs no wiring)": self.sensors,
        }
        return [what for what, given in needs.items() if not given]

    @property
    def drivers(self) -> dict[str, Path]:
        """The user's own drivers, by the name of the module that each becomes."""
        drivers: dict[str, Path] = {}
        for sensor in self.sensors:
            if isinstance(sensor, Custom) and drivers.setdefault(sensor.module, sensor.file) != sensor.file:
                raise EvinetError(f"{sensor.file} and {drivers[sensor.module]} need names that differ more")
        return drivers

    def entries(self, features: Sequence[str], chip: Chip | None = None) -> list[Entry]:
        taken = self.ethernet.pins() if self.ethernet else {}
        return node_entries(self.sensors, chip, features, other_pins=taken)

    def check(self, features: Sequence[str], chip: Chip | None = None) -> None:
        """Refuse what would not work with this model and, if it is known yet, on this chip."""
        meant = chip_named(self.chip) if self.chip else None
        if chip and meant and chip != meant:
            raise EvinetError(f"the settings are for the {meant.title}, and this is an {chip.title}")
        chip = chip or meant
        if self.ethernet and chip:
            self.ethernet.check(chip)
        self.entries(features, chip)
        if self.broker and self.broker.ca:
            read_authority(self.broker.ca)

    def node_files(
        self, identity: Mapping[str, object], login: Credentials, features: Sequence[str]
    ) -> dict[str, bytes]:
        """`settings.json`, and `ca.pem` if there is TLS. `identity` holds the keys that no user sets."""
        wifi = broker = None
        if self.wifi and self.wifi.password is not None:
            wifi = {"ssid": self.wifi.ssid, "password": self.wifi.password.get_secret_value()}
        if given := self.broker:
            broker = {
                "host": given.endpoint.host,
                "port": given.endpoint.port,
                "username": given.username or login.username,
                "password": login.password if given.password is None else given.password.get_secret_value(),
                "tls": given.ca is not None,
            }
        content = {
            "version": 1,
            **identity,
            **self._timing(),
            "ntp_host": self.ntp_host,
            "wifi": wifi,
            "broker": broker,
            "sensors": self.entries(features),
        }
        # Only where they are used, for version 1 firmware refuses a key that it does not know.
        if self.ethernet:
            content["ethernet"] = self.ethernet.node_settings()
        if self.static_ip:
            content["static_ip"] = self.static_ip.node_settings()
        # MicroPython's json does not join the surrogate pairs that ASCII escapes would need.
        files = {"settings.json": json.dumps(content, ensure_ascii=False).encode()}
        if self.broker and self.broker.ca:
            files["ca.pem"] = read_authority(self.broker.ca)
        return files


def load_settings(
    path: Path | None = None,
    options: Mapping[str, Any] | None = None,
    wifi_password: str | None = None,
    site: Path | None = None,
) -> Settings:
    """Read a TOML file, then apply `options`: values by dotted key, of which None is "not given".

    `wifi_password` may come from the environment, so it counts only where a network is named. If `site` has
    an authority of its own, a node trusts that one unless the settings point elsewhere.
    """
    data = _with_paths_from(path.parent, read_toml(path)) if path else {}
    for key, value in (options or {}).items():
        section, _, name = key.rpartition(".")
        if value is not None and isinstance(table := data.setdefault(section, {}) if section else data, dict):
            table[name] = value
    if wifi_password is not None and isinstance(data.get("wifi"), dict):
        data["wifi"]["password"] = wifi_password
    broker = data.get("broker")
    if site and isinstance(broker, dict) and isinstance(broker.get("address"), str) and "ca" not in broker:
        broker["ca"] = usual_authority(site, broker["address"], broker.get("username"))
    return _validate(Settings, data, str(path or "settings"))


def polled_settings(table: Mapping[str, Any], features: Sequence[str], folder: Path) -> dict[str, Any]:
    """Check one [[nodes]] table of a plant file in `folder`, and return the firmware's settings for it.

    `features` are those of its asset's model. The caller adds "site", and puts the id in "asset".
    """
    source = f"node {table['node']}" if isinstance(table.get("node"), str) else "a node"
    node = _validate(PolledNode, _with_paths_from(folder, table), source)
    try:
        check_name("node", node.node)
        if not node.sensors:
            raise EvinetError("it has no sensor; add one under [[nodes.sensors]]")
        entries = node_entries(node.sensors, None, features, on_computer=True)
    except EvinetError as error:
        raise EvinetError(f"{source}: {error}") from None
    return {"version": 1, "node": node.node, "asset": node.asset, **node._timing(), "sensors": entries}


def usual_authority(site: Path, address: str, username: str | None) -> Path | None:
    """The site's own authority, unless the address says plain MQTT or the login says another broker."""
    address = address.strip().removesuffix("/")
    plain = address.startswith("mqtt://") or (
        address.endswith(":1883") and not address.startswith("mqtts://")
    )
    return None if plain or username else own_authority(site)


def _with_paths_from(folder: Path, data: Mapping[str, Any]) -> dict[str, Any]:
    """A file that the settings name lies beside them, wherever the command is run."""

    def located(table: Any, *keys: str) -> Any:
        if not isinstance(table, dict):
            return table
        named = [key for key in keys if isinstance(table.get(key), str)]
        return table | {
            key: folder / os.path.expanduser(table[key])
            for key in named
            if not (key == "profile" and table[key] in profiles.BUILT_IN)
        }

    data = dict(data)
    if "broker" in data:
        data["broker"] = located(data["broker"], "ca")
    if isinstance(data.get("sensors"), list):
        data["sensors"] = [located(sensor, "file", "profile") for sensor in data["sensors"]]
    return data


def _validate(section: type[S], data: dict[str, Any], source: str) -> S:
    try:
        return section.model_validate(data)
    except ValidationError as error:
        raise EvinetError(f"{source}: {_explain(error, section, data)}") from None


_INNER_TABLES: dict[str, type[BaseModel]] = {
    "wifi": Wifi,
    "ethernet": Ethernet,
    "static_ip": StaticAddress,
    "broker": Broker,
    "registers": Register,
    "status": Status,
    "word_order_test": WordOrderTest,
}


def _explain(error: ValidationError, table: type[BaseModel], data: dict[str, Any]) -> str:
    """The first mistake, by its key. A misspelt key goes first, for it also causes a missing one."""
    problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    keys, where = list(problem["loc"]), ""
    if keys == ["sensors"] and problem["type"] == "list_type":
        heading = "nodes.sensors" if table is PolledNode else "sensors"
        return f"write each sensor under [[{heading}]], in double brackets"
    if keys[:1] == ["sensors"] and len(keys) > 1:  # then come its index, its class and its own keys
        index = int(keys[1])
        if len(keys) == 2:
            return f"sensor {index + 1}: type must be one of {', '.join(TYPES)}"
        sensor = data["sensors"][index]
        profile = f", profile {sensor['profile']}" if "profile" in sensor else ""
        where, table, keys = (
            f"sensor {index + 1} ({sensor['type']}{profile}): ",
            TYPES[sensor["type"]],
            keys[3:],
        )
    if len(keys) > 1:
        table = _INNER_TABLES.get(str(keys[0]), table)
    key = ".".join(str(part + 1 if isinstance(part, int) else part) for part in keys)
    plain = {
        "extra_forbidden": f"{key} is not a setting; use {', '.join(table.model_fields)}",
        "missing": f"{key} is missing",
        "string_type": f"{key} must be text in quotes",
    }
    message = problem["msg"].removeprefix("Value error, ").replace("Input should", "must")
    return where + plain.get(problem["type"], f"{key}: {message}" if key else message)
