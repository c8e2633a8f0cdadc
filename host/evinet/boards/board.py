"""A board that runs MicroPython, driven through mpremote's raw REPL."""

import ast
import hashlib
import io
import re
import struct
import time
from base64 import b64decode, b64encode
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from typing import Any, NamedTuple, Self

import serial
from mpremote.transport import TransportError
from mpremote.transport_serial import SerialTransport

from evinet.boards.chips import Chip, chip_named
from evinet.boards.ports import BAUD, NoAnswerError, close_port, open_port
from evinet.errors import EvinetError

ANSWER_S = 8.0
_CHUNK_BYTES = 1536
_SCRATCH = "copy.part"

_DESCRIBE = """
import gc, os, sys
gc.collect()
i, s = sys.implementation, os.statvfs('.')
print(repr((i.name, i.version[:3], getattr(i, '_mpy', 0), os.uname().machine, gc.mem_free(), s[1] * s[4])))
"""
_HELPERS = """
import binascii, hashlib, os
def digest(path):
    h = hashlib.sha256()
    try:
        with open(path, 'rb') as f:
            while b := f.read(512):
                h.update(b)
    except OSError:
        return None
    return h.digest()
def show(path):
    with open(path, 'rb') as f:
        while b := f.read(768):
            print(binascii.b2a_base64(b).decode())
def walk(folder):
    try:
        entries = list(os.ilistdir(folder))
    except OSError:
        return []
    return sum([walk(folder + '/' + e[0]) if e[1] & 0x4000 else [folder + '/' + e[0]] for e in entries], [])
def attempt(action, path):
    try:
        action(path)
    except OSError:
        pass
def begin(folders, scratch):
    for folder in folders:
        attempt(os.mkdir, folder)
    return open(scratch, 'wb')
def finish(f, scratch, expected, path):
    f.close()
    if whole := digest(scratch) == expected:
        os.rename(scratch, path)
    return whole
"""


class BoardError(EvinetError):
    """Code that we ran on the board raised; the message is the exception's own line."""


class Facts(NamedTuple):
    chip: Chip
    version: tuple[int, ...]
    mpy: int  # sys.implementation._mpy: the compiled code that it accepts
    free_heap: int
    free_flash: int

    @property
    def version_text(self) -> str:
        return ".".join(map(str, self.version))


class SerialBoard:
    """An open port. `enter` stops whatever the board runs and finds out what it is."""

    def __init__(self, port: str) -> None:
        self.port = port
        try:
            self._transport = SerialTransport(port, BAUD, timeout=3)
        except (TransportError, ValueError):
            close_port(open_port(port))  # mpremote hides the cause, and this tells it
            raise NoAnswerError(f"{port} did not open; try again") from None
        self.serial: serial.Serial = self._transport.serial
        self.serial.write_timeout = 5

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        close_port(self.serial)

    @contextmanager
    def _talking(self) -> Iterator[None]:
        try:
            # mpremote prints what it did not expect, and that could be anything that the board holds.
            with redirect_stdout(io.StringIO()):
                yield
        except (TransportError, OSError, struct.error):
            raise NoAnswerError(
                f"lost the board on {self.port}; check the cable and flash it again"
            ) from None

    def enter(self, patience: int = 1) -> Facts | None:
        """Return None if MicroPython does not answer within `patience` times the usual wait."""
        deadline = time.monotonic() + patience * ANSWER_S
        with self._talking():
            while not self._transport.in_raw_repl:
                if time.monotonic() > deadline:
                    return None
                # Opening the port restarts many boards, which then miss the first Ctrl-C.
                with suppress(TransportError, serial.SerialTimeoutException):
                    self._transport.enter_raw_repl(timeout_overall=2)
        try:
            name, version, mpy, machine, free_heap, free_flash = ast.literal_eval(self.run(_DESCRIBE))
        except BoardError:
            return None
        if name != "micropython":
            return None
        # Such as "Generic ESP32S3 module with Octal-SPIRAM with ESP32S3".
        module, _, mcu = machine.rpartition(" with ")
        family = re.match(r"ESP32[-_]?(S[23]\d?|[CHP]\d+)?", mcu, re.IGNORECASE)
        chip = chip_named(family[0] if family else mcu)
        if ("Octal-SPIRAM" if chip.name == "esp32s3" else "SPIRAM") in module:
            chip = chip.with_psram_image()
        return Facts(chip, version, mpy, free_heap, free_flash)

    def run(self, code: str, timeout_s: float = 20) -> str:
        """Run code on the board, and return what it printed."""
        with self._talking():
            output, traceback = self._transport.exec_raw(code, timeout=timeout_s)
        if traceback:
            raise BoardError(traceback.decode(errors="replace").strip().splitlines()[-1])
        return output.decode(errors="replace").strip()

    def _evaluate(self, expression: str) -> Any:
        return ast.literal_eval(self.run(f"print(repr({expression}))"))

    def load_helpers(self) -> None:
        """Define on the board what the file methods below call."""
        self.run(_HELPERS)

    def files_under(self, folder: str) -> list[str]:
        return self._evaluate(f"walk({folder!r})")

    def holds(self, path: str, content: bytes) -> bool:
        return self._evaluate(f"digest({path!r})") == hashlib.sha256(content).digest()

    def read(self, path: str) -> bytes:
        """Return a small file, checked against the board's digest of it."""
        for _ in range(3):
            with suppress(ValueError):
                content = b"".join(map(b64decode, self.run(f"show({path!r})").split()))
                if self.holds(path, content):
                    return content
        raise BoardError(f"{path} arrived damaged three times")

    def remove(self, path: str) -> None:
        self.run(f"attempt(os.remove, {path!r})")

    def write(self, path: str, content: bytes) -> None:
        """Replace a file, once its copy has been read back whole."""
        folders = [path[: slash.start()] for slash in re.finditer("/", path)]
        for _ in range(3):
            self.run(f"f = begin({folders!r}, {_SCRATCH!r})")
            for start in range(0, len(content), _CHUNK_BYTES):
                self.run(
                    f"f.write(binascii.a2b_base64({b64encode(content[start : start + _CHUNK_BYTES])!r}))"
                )
            if self._evaluate(f"finish(f, {_SCRATCH!r}, {hashlib.sha256(content).digest()!r}, {path!r})"):
                return
        raise EvinetError(f"{path} arrived damaged three times; try another cable, or another board")

    def restart(self) -> None:
        """Reset the chip. What it prints next can be read from `serial`."""
        with self._talking():
            self._transport.exec_raw_no_follow("import machine, time\ntime.sleep_ms(100)\nmachine.reset()")
