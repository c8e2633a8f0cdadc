"""Serial ports: finding a board's, saying why one does not open, and following a board's log."""

import errno
import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TypeVar

import serial
from serial.tools.list_ports import comports

from evinet.errors import EvinetError

T = TypeVar("T")

BAUD = 115200
_ESPRESSIF = 0x303A  # the USB vendor of a chip that has USB built in
# USB vendors of the serial bridges on ESP32 boards: Espressif, Silicon Labs, WCH, FTDI and Prolific.
_VENDORS = {_ESPRESSIF, 0x10C4, 0x1A86, 0x0403, 0x067B}
_MAX_LINE_BYTES = 4096
_UNPRINTABLE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0a-\x1f\x7f-\x9f]")  # with ESP-IDF's colours


class NoAnswerError(EvinetError):
    """The board is not on its port, or is silent. One with USB built in may be about to return."""


def find_port() -> str:
    """The one USB serial port that may be a board."""
    usb = [port for port in sorted(comports()) if port.vid is not None]
    likely = [port for port in usb if port.vid in _VENDORS] or usb
    if not likely:
        raise EvinetError(
            "no board found; plug it in with a data cable (some only charge), or name it with --port"
        )
    if len(likely) > 1:
        listed = ", ".join(f"{port.device} ({port.description})" for port in likely)
        raise EvinetError(f"several ports may be the board; choose one with --port: {listed}")
    return likely[0].device


def open_port(name: str) -> serial.Serial:
    try:
        return serial.serial_for_url(name, BAUD, timeout=0.2, exclusive=True)
    except (OSError, ValueError) as error:
        code = getattr(error, "errno", None)
        # Windows reports a busy port as "access denied", and pyserial passes on only the text.
        if code in (errno.EBUSY, errno.EAGAIN) or (
            sys.platform == "win32" and "PermissionError" in str(error)
        ):
            raise EvinetError(
                f"{name} is busy; close the program that has it open, such as a serial monitor"
            ) from None
        if code in (errno.EACCES, errno.EPERM):
            raise EvinetError(f"no permission to use {name}; {_how_to_get_permission(name)}") from None
        if code in (errno.ENOENT, errno.ENODEV, errno.ENXIO) or "FileNotFoundError" in str(error):
            raise NoAnswerError(
                f"there is no port {name}; plug the board in, or leave out --port to find it"
            ) from None
        raise EvinetError(f"{name} cannot be opened as a serial port: {error}") from None


def close_port(connection: serial.Serial) -> None:
    """Windows would drop DTR before RTS, which on the usual wiring resets the board."""
    with suppress(OSError):  # a port that has gone, or has no such lines
        connection.rts = False
        connection.dtr = False
    connection.close()


def _how_to_get_permission(name: str) -> str:
    import grp

    group = "dialout"
    with suppress(OSError, KeyError):
        if gid := os.stat(name).st_gid:
            group = grp.getgrgid(gid).gr_name
    return f"run `sudo usermod -aG {group} $USER`, then log out and in again"


def _sockets() -> dict[str, str]:
    """Where each USB port is plugged in. A location is BUS-SOCKET:INTERFACE."""
    return {port.device: port.location.partition(":")[0] for port in comports() if port.location}


class Port:
    """A board's port. A chip with USB built in drops it at a restart, and may return under another name."""

    def __init__(self, name: str | None = None) -> None:
        self.name = name or find_port()
        device = os.path.realpath(self.name) if os.path.islink(self.name) else self.name
        self._socket = _sockets().get(device)
        self._usb_built_in = any(port.device == device and port.vid == _ESPRESSIF for port in comports())

    def following(self, action: Callable[[str], T], deadline: float) -> T:
        """Do `action` with the port's name. A chip with USB built in is followed until `deadline`.

        Its port may vanish at any moment after a reset, even once it has been opened.
        """
        while True:
            if self._usb_built_in:
                close_port(self.reopen(deadline))
            try:
                return action(self.name)
            except NoAnswerError:
                if not self._usb_built_in or time.monotonic() >= deadline:
                    raise
            time.sleep(0.2)

    def reopen(self, deadline: float) -> serial.Serial:
        """Open the port in the same USB socket as before, waiting for it until `deadline`."""
        while True:
            if self._socket and (sockets := _sockets()).get(self.name) != self._socket:
                self.name = next((name for name, at in sockets.items() if at == self._socket), self.name)
            try:
                return open_port(self.name)
            except EvinetError:
                if time.monotonic() >= deadline:
                    raise
            time.sleep(0.2)

    def lines(self, connection: serial.Serial, deadline: float = float("inf")) -> Iterator[str]:
        """Yield the log until `deadline`, across restarts. Closes `connection`."""
        pending = b""
        try:
            while time.monotonic() < deadline:
                try:
                    pending += connection.read(connection.in_waiting or 1)
                except OSError:
                    connection.close()
                    time.sleep(0.2)
                    with suppress(EvinetError):  # only past the deadline
                        connection = self.reopen(deadline)
                *lines, pending = pending.split(b"\n")
                if len(pending) > _MAX_LINE_BYTES:
                    lines, pending = [*lines, pending], b""
                for line in lines:
                    yield _UNPRINTABLE.sub("", line.decode(errors="replace"))
        finally:
            close_port(connection)
