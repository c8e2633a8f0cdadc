"""What only a real ESP32 has: a network to bring up, the real-time clock and the cause of the last reset."""

import asyncio
import time

import machine

from . import const
from .heap import system_free
from .net import find_address

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .settings import Settings

_JOIN_S = const(30)
_CYCLE_EVERY = const(4)  # failures
# The board counts seconds from 2000, not from 1970.
_EPOCH_S = 946684800 if time.gmtime(0)[0] == 2000 else 0


class Board:
    def __init__(self, settings: "Settings") -> None:
        self._settings = settings
        self._interface: "Any" = None  # network.WLAN or network.LAN, once it has been made
        self._interface_failure: "Exception | None" = None
        self.system_free = system_free

    def reset_cause(self) -> int:
        """An index into wire_host.RESET_CAUSES. A panic is a hard reset, and a brown-out a power on."""
        causes = (
            machine.PWRON_RESET,
            machine.HARD_RESET,
            machine.WDT_RESET,
            machine.DEEPSLEEP_RESET,
            machine.SOFT_RESET,
        )
        cause = machine.reset_cause()
        return causes.index(cause) + 1 if cause in causes else 0

    def connected(self) -> bool:
        return bool(self._interface and self._interface.isconnected())

    def signal_dbm(self) -> int:
        try:
            if self.connected() and not self._settings.ethernet:
                return max(-128, min(-1, self._interface.status("rssi")))
        except (OSError, RuntimeError):
            pass
        return 0

    def set_date(self, unix_s: int, only_forwards: bool = False) -> None:
        """Only TLS takes the date from the real-time clock. Readings are dated by clock.Clock."""
        seconds = unix_s - _EPOCH_S
        if seconds > (time.time() if only_forwards else 0):
            t = time.gmtime(seconds)
            machine.RTC().datetime((t[0], t[1], t[2], t[6], t[3], t[4], t[5], 0))

    async def prepare(self, failures: int) -> None:
        """Bring the network up, or raise. `failures` counts the attempts since the link last worked."""
        await self._join(failures % _CYCLE_EVERY == _CYCLE_EVERY - 1)
        # After months without power, the last good date may lie before the broker's renewed certificate.
        if self._settings.ntp_host and failures:
            import ntptime

            try:
                ntptime.host = (await find_address(self._settings.ntp_host, 123))[0]
                ntptime.settime()  # blocks for a second at most
            except (OSError, OverflowError, ValueError):
                pass

    def _make_interface(self) -> "Any":
        """Tried once in a boot: a failure leaves the driver half made, and another try can panic."""
        if self._interface_failure:
            raise self._interface_failure
        try:
            if self._settings.ethernet:
                from .ethernet import make_interface

                return make_interface(self._settings.ethernet)
            if self._settings.wifi:
                import network

                return network.WLAN(network.WLAN.IF_STA)
            raise OSError("the settings name no Wi-Fi network and no Ethernet")
        except Exception as error:
            self._interface_failure = error
            raise

    async def _join(self, cycle: bool) -> None:
        settings = self._settings
        wifi = None if settings.ethernet else settings.wifi
        # Not made before: that takes memory, and may fail.
        interface = self._interface = self._interface or self._make_interface()
        if cycle:
            interface.active(False)
            await asyncio.sleep(1)
        elif interface.isconnected():
            return
        interface.active(True)
        if settings.static_ip:  # each time, since turning the interface off brings DHCP back
            interface.ifconfig([settings.static_ip[key] for key in ("address", "netmask", "gateway", "dns")])
        if wifi:
            # connect() raises "Wifi Internal Error" while the driver is still busy with an earlier attempt.
            interface.disconnect()
            await asyncio.sleep(0.5)
            interface.connect(wifi["ssid"], wifi.get("password") or "")
        for _ in range(4 * _JOIN_S):
            await asyncio.sleep(0.25)
            if interface.isconnected():
                return
        name = "Wi-Fi " + wifi["ssid"] if wifi else "Ethernet"
        raise OSError("cannot join %s (status %s)" % (name, interface.status()))
