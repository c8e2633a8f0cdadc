"""The [ethernet] and [static_ip] tables of a node's settings."""

from ipaddress import IPv4Address, IPv4Interface
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from evinet.boards.chips import Chip, Use
from evinet.errors import EvinetError

Pin = Annotated[int, Field(strict=True)] | None
RmiiPhy = Literal["LAN8710", "LAN8720", "IP101", "RTL8201", "DP83848", "KSZ8041", "KSZ8081"]
SpiPhy = Literal["W5500", "DM9051", "KSZ8851SNL"]

# The wiring that MicroPython's quick reference for the ESP32 gives as working.
_OLIMEX = {"phy": "LAN8720", "phy_addr": 0, "mdc": 23, "mdio": 18, "ref_clk": 17}
BOARDS: dict[str, dict[str, Any]] = {
    "olimex-esp32-poe": _OLIMEX | {"power": 12},
    "olimex-esp32-poe-iso": _OLIMEX | {"power": 12},
    "olimex-esp32-gateway": _OLIMEX | {"power": 5},
    "wt32-eth01": {"phy": "LAN8720", "phy_addr": 1, "mdc": 23, "mdio": 18, "power": 16},
    "esp32-ethernet-kit": {"phy": "IP101", "phy_addr": 1, "mdc": 23, "mdio": 18, "power": 5},
}
_RMII_DATA_PINS = (19, 21, 22, 25, 26, 27)  # fixed in the chip
_RMII_KEYS = ("mdc", "mdio")
_BUS_KEYS = ("sck", "mosi", "miso")
_SPI_KEYS = (*_BUS_KEYS, "cs", "int")


class Ethernet(BaseModel):
    """A known `board`, or the wiring pin by pin. A key given beside `board` replaces the board's."""

    model_config = ConfigDict(extra="forbid")

    board: str | None = Field(default=None, description=f"Fills in the wiring: {', '.join(BOARDS)}.")
    phy: Annotated[Literal[RmiiPhy, SpiPhy], BeforeValidator(lambda name: str(name).upper())] = Field(
        description="The Ethernet chip. The last three are on SPI; the others need a classic ESP32."
    )
    phy_addr: Annotated[int, Field(strict=True, ge=0, le=31)] = Field(
        default=1, description="That chip's address."
    )
    power: Pin = Field(default=None, description="The pin that powers it.")
    reset: Pin = Field(default=None, description="The pin that resets it.")
    mdc: Pin = Field(default=None, description="The management clock's pin. Not for SPI.")
    mdio: Pin = Field(default=None, description="The management data's pin. Not for SPI.")
    ref_clk: Literal[0, 16, 17] | None = Field(
        default=None, description="The clock comes in on GPIO 0, or goes out on 16 or 17. Not for SPI."
    )
    sck: Pin = Field(default=None, description="SPI's clock pin.")
    mosi: Pin = Field(default=None, description="SPI's output pin.")
    miso: Pin = Field(default=None, description="SPI's input pin.")
    cs: Pin = Field(default=None, description="SPI's select pin.")
    int: Pin = Field(default=None, description="The interrupt pin of a chip on SPI.")

    @model_validator(mode="before")
    @classmethod
    def _fill_from_board(cls, table: Any) -> Any:
        if not isinstance(table, dict) or table.get("board") is None:
            return table
        if (name := str(table["board"]).lower()) not in BOARDS:
            raise ValueError(f"the known boards are {', '.join(BOARDS)}; for another, give phy and its pins")
        return BOARDS[name] | table

    @model_validator(mode="after")
    def _wired_completely(self) -> Self:
        wires = _wires(self)
        needed, foreign = (_SPI_KEYS, (*_RMII_KEYS, "ref_clk")) if self.on_spi else (_RMII_KEYS, _SPI_KEYS)
        if absent := [key for key in needed if key not in wires]:
            raise ValueError(f"a {self.phy} needs the pins {', '.join(absent)}")
        if extra := [key for key in foreign if key in wires]:
            raise ValueError(f"a {self.phy} has no pin {extra[0]}")
        numbers = list(self.pins())
        if len(numbers) < len(wires) + (
            0 if self.on_spi else len(_RMII_DATA_PINS) + ("ref_clk" not in wires)
        ):
            raise ValueError("two of its wires are on one pin")
        return self

    @property
    def on_spi(self) -> bool:
        return self.phy in get_args(SpiPhy)

    def pins(self) -> "PinOwners":
        """Every GPIO that Ethernet takes, with what it is for."""
        fixed = () if self.on_spi else (*_RMII_DATA_PINS, self.ref_clk or 0)
        named = {pin: f"Ethernet's {key}" for key, pin in _wires(self).items()}
        return dict.fromkeys(fixed, "Ethernet") | named

    def check(self, chip: Chip) -> None:
        if not self.on_spi and chip.name != "esp32":
            raise EvinetError(f"the {chip.title} has no interface for a {self.phy}; use a W5500 on SPI")
        for key, pin in _wires(self).items():
            if pin not in chip.boot:  # boards are made with Ethernet on these, so that they still start
                chip.check_pin(pin, Use.INPUT if key in ("miso", "int") else Use.OUTPUT)

    def node_settings(self) -> dict[str, Any]:
        """As `evinode.ethernet` reads them."""
        wires = _wires(self)
        settings: dict[str, Any] = {"phy": self.phy, "phy_addr": self.phy_addr}
        if self.on_spi:
            settings["spi"] = {"id": 1} | {key: wires.pop(key) for key in _BUS_KEYS}
        else:
            settings["ref_clk_out"] = bool(self.ref_clk)
        return settings | {"pins": wires}


PinOwners = dict[int, str]  # named here because `int` is a pin inside Ethernet


def _wires(ethernet: Ethernet) -> dict[str, int]:
    return ethernet.model_dump(exclude={"board", "phy", "phy_addr"}, exclude_none=True)


class StaticAddress(BaseModel):
    """In place of DHCP. `address` has the network's prefix, as in 192.168.1.60/24."""

    model_config = ConfigDict(extra="forbid")

    address: IPv4Interface = Field(description="With the network's prefix, as in 192.168.1.60/24.")
    gateway: IPv4Address | None = Field(default=None, description="The router's address.")
    dns: IPv4Address | None = Field(default=None, description="The name server, if it is not the gateway.")

    @model_validator(mode="after")
    def _usable(self) -> Self:
        network, ip = self.address.network, self.address.ip
        if network.prefixlen > 30:
            raise ValueError(f"give the address with its network's prefix, as in {ip}/24")
        if ip in (network.network_address, network.broadcast_address, self.gateway) or ip.is_multicast:
            raise ValueError(f"{ip} cannot be a node's address in {network}")
        if self.gateway and self.gateway not in network:
            raise ValueError(f"the gateway {self.gateway} is not in the network {network}")
        return self

    def node_settings(self) -> dict[str, str]:
        # ESP-IDF refuses 0.0.0.0 as a name server, and with it as the gateway may never report the address
        # as set. So on a network without a gateway, the node's own address stands in.
        gateway = self.gateway or self.address.ip
        return {
            "address": str(self.address.ip),
            "netmask": str(self.address.netmask),
            "gateway": str(gateway),
            "dns": str(self.dns or gateway),
        }
