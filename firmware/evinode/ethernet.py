"""Wired Ethernet: a PHY on the classic ESP32's own interface (RMII), or a controller on SPI.

{"phy": "LAN8720", "phy_addr": 0, "pins": {"mdc": 23, "mdio": 18, "ref_clk": 17}, "ref_clk_out": true}
{"phy": "W5500", "phy_addr": 1, "pins": {"cs": 14, "int": 10}, "spi": {"id": 1, "sck": 13, "mosi": 11, ...}}
"""

import machine
import network

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def make_interface(ethernet: dict) -> "Any":
    if not hasattr(network, "PHY_" + ethernet["phy"]):
        raise OSError("this board's MicroPython has no driver for " + ethernet["phy"])
    options: "dict[str, Any]" = {name: machine.Pin(pin) for name, pin in ethernet["pins"].items()}
    if "ref_clk" in options:
        options["ref_clk_mode"] = machine.Pin.OUT if ethernet.get("ref_clk_out") else machine.Pin.IN
    if "spi" in ethernet:
        spi = ethernet["spi"]
        options["spi"] = machine.SPI(
            spi["id"], **{name: machine.Pin(spi[name]) for name in ("sck", "mosi", "miso")}
        )
    return network.LAN(
        phy_type=getattr(network, "PHY_" + ethernet["phy"]), phy_addr=ethernet["phy_addr"], **options
    )
