"""A node's settings as users write them, in a TOML file or as options, and as the node gets them."""

import json
import os
import re
import shlex
import ssl
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from pydantic import Field, SecretStr, ValidationError, field_validator, model_validator

from evinet.boards.chips import Chip, chip_named
from evinet.boards.sensors import KINDS, Custom, Register, Section, Sensor, node_entries
from evinet.errors import EvinetError
from evinet.mqtt.client import Endpoint
from evinet.site.folder import Credentials

VERSION = 1
MAX_FILE_BYTES = 65536
MAX_CA_BYTES = 8192


class Wifi(Section):
    ssid: str
    password: SecretStr | None = None  # "" for an open network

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
    address: str
    ca: Path | None = None
    username: str | None = Field(None, min_length=1, max_length=128)
    password: SecretStr | None = Field(None, max_length=128)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        endpoint = self.endpoint
        if self.ca is None and (endpoint.tls or endpoint.port == 8883):
            raise ValueError("this address is for TLS, and a node trusts no authority until you give it `ca`")
        if self.username and self.password is None:
            raise ValueError("a username needs a password")
        return self

    @property
    def endpoint(self) -> Endpoint:
        return Endpoint.parse(self.address.strip(), ca=self.ca)


class Settings(Section):
    version: int = VERSION
    chip: str | None = None
    interval_s: float = Field(3600, strict=True, ge=1, le=86400)
    ntp_host: str | None = Field(None, pattern=r"^[A-Za-z0-9.-]{1,253}$")
    wifi: Wifi | None = None
    broker: Broker | None = None
    sensors: list[Sensor] = Field([], max_length=16)

    def missing(self) -> list[str]:
        """What a node still needs before it can report, each with the option that gives it."""
        needs = {
            "the Wi-Fi network (--wifi)": self.wifi,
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

    def check(self, features: Sequence[str], chip: Chip | None = None) -> None:
        """Refuse what would not work with this model and, if it is known yet, on this chip."""
        meant = chip_named(self.chip) if self.chip else None
        if chip and meant and chip != meant:
            raise EvinetError(f"the settings are for the {meant.title}, and this is an {chip.title}")
        node_entries(self.sensors, chip or meant, features)
        if self.broker and self.broker.ca:
            read_ca(self.broker.ca)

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
            "interval_s": self.interval_s,
            # A reading is sent once it is written, and the host calls a node silent after three intervals.
            "write_gap_s": min(10, 1.5 * self.interval_s),
            "ntp_host": self.ntp_host,
            "wifi": wifi,
            "broker": broker,
            "sensors": node_entries(self.sensors, None, features),
        }
        # MicroPython's json does not join the surrogate pairs that ASCII escapes would need.
        files = {"settings.json": json.dumps(content, ensure_ascii=False).encode()}
        if self.broker and self.broker.ca:
            files["ca.pem"] = read_ca(self.broker.ca)
        return files


def read_ca(path: Path) -> bytes:
    """Return the certificates in a PEM file, and nothing else that it holds: it may hold a private key."""
    text = _read(path, "ascii", errors="ignore").replace("\r", "")
    found = re.findall(r"-----BEGIN CERTIFICATE-----[\w+/=\s]+-----END CERTIFICATE-----", text)
    pem = "".join(certificate + "\n" for certificate in found)
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem)
    except (ssl.SSLError, ValueError):
        raise EvinetError(f"{path} holds no PEM certificate; give the one that signed the broker's") from None
    if len(pem) > MAX_CA_BYTES:
        raise EvinetError(
            f"{path} holds over {MAX_CA_BYTES} bytes of certificates; keep only the broker's authority"
        )
    return pem.encode()


def load_settings(
    path: Path | None = None, options: Mapping[str, Any] | None = None, wifi_password: str | None = None
) -> Settings:
    """Read a TOML file, then apply `options`: values by dotted key, of which None is "not given".

    `wifi_password` may come from the environment, so it counts only where a network is named.
    """
    data = _read_toml(path) if path else {}
    for key, value in (options or {}).items():
        section, _, name = key.rpartition(".")
        if value is not None and isinstance(table := data.setdefault(section, {}) if section else data, dict):
            table[name] = value
    if wifi_password is not None and isinstance(data.get("wifi"), dict):
        data["wifi"]["password"] = wifi_password
    try:
        return Settings.model_validate(data)
    except ValidationError as error:
        raise EvinetError(f"{path or 'settings'}: {_explain(error)}") from None


def parse_sensor(text: str) -> dict[str, Any]:
    """Read `TYPE key=value ...`, the option's form of a [[sensors]] table."""
    try:
        kind, *pairs = shlex.split(text)
        values = dict(pair.split("=", 1) for pair in pairs)
    except ValueError:
        raise EvinetError(
            f"--sensor {text!r} must be like 'opt100 tx=25 rx=26', with no space in a value"
        ) from None
    sensor: dict[str, Any] = {"type": kind}
    for key, value in values.items():
        try:
            sensor[key] = tomllib.loads(f"value = {value}")["value"]
        except (tomllib.TOMLDecodeError, RecursionError):
            sensor[key] = value
    return sensor


def _read(path: Path, encoding: str, errors: str = "strict") -> str:
    with path.open("rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise EvinetError(f"{path} is over {MAX_FILE_BYTES} bytes, too large for a node")
    return content.decode(encoding, errors)


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        data = tomllib.loads(_read(path, "utf-8-sig"))
    except UnicodeDecodeError:
        raise EvinetError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise EvinetError(
            f"{path} is not valid TOML: {error}; each line is like key = 1 or key = 'text'"
        ) from None
    if str(data.get("version", VERSION)) != str(VERSION):
        raise EvinetError(f"{path} has version {data['version']!r}; this evinet reads version {VERSION}")
    # A file that the settings name lies beside them, wherever the command is run.
    sensors = data["sensors"] if isinstance(data.get("sensors"), list) else []
    for table, key in [(data.get("broker"), "ca"), *((sensor, "file") for sensor in sensors)]:
        if isinstance(table, dict) and isinstance(table.get(key), str):
            table[key] = path.parent / os.path.expanduser(table[key])
    return data


def _explain(error: ValidationError) -> str:
    """The first mistake, by its key. A misspelt key goes first, for it also causes a missing one."""
    problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    keys, where = list(problem["loc"]), ""
    if keys[:1] == ["sensors"] and len(keys) > 1:
        where = f"sensor {int(keys[1]) + 1}" + "".join(f" ({kind})" for kind in keys[2:3]) + ": "
        keys = keys[3:]
    key = ".".join(map(str, keys))
    kinds = ", ".join(KINDS)
    tables: dict[str, type[Section]] = {"wifi": Wifi, "broker": Broker, **KINDS}
    path = problem["loc"][:-1]
    table = Register if "registers" in path else tables.get(str(path[-1]) if path else "", Settings)
    plain = {
        "extra_forbidden": f"{key} is not a setting; use {', '.join(table.model_fields)}",
        "missing": f"{key} is missing",
        "string_type": f"{key} must be text in quotes",
        "union_tag_invalid": f"type must be one of {kinds}",
        "union_tag_not_found": f"type is missing; it is one of {kinds}",
    }
    if problem["loc"] == ("sensors",) and problem["type"] == "list_type":
        return "write each sensor under [[sensors]], in double brackets"
    message = problem["msg"].removeprefix("Value error, ").replace("Input should", "must")
    return where + plain.get(problem["type"], f"{key}: {message}" if key else message)
