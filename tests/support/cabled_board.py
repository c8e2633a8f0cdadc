"""A board on a cable: real MicroPython and a mock loader, behind a pseudo-terminal or a loopback socket.

The folder stands for the board's file system. Its network has one name, BROKER_NAME, which is this machine's
loopback; nothing else can be reached from it.
"""

import os
import pty
import select
import shutil
import socket
import struct
import subprocess
import termios
import threading
import tty
from contextlib import suppress

from tests.support.esp_loader import FLASH_BYTES, SYNC, Loader

BROKER_NAME = "broker.test"
_OFFSETS = {"esp32": 0x1000, "esp32s2": 0x1000}
_IMAGE_IDS = {"esp32": 0, "esp32s2": 2, "esp32s3": 9, "esp32c3": 5, "esp32c6": 13}

# What the unix port lacks, and what must not leave this machine.
_BOOT = """
import ffi, os, socket, sys

class Patched:
    def __init__(self, module, **changes):
        self._module = module
        for name in changes:
            setattr(self, name, changes[name])
    def __getattr__(self, name):
        return getattr(self._module, name)

def look_up(host, *rest, real=socket.getaddrinfo):
    if host != {name!r}:
        raise OSError(-202)
    return real("127.0.0.1", *rest)

sys.path[0] = ""
sys.modules["socket"] = Patched(socket, getaddrinfo=look_up)
sys.modules["os"] = Patched(os, uname=lambda: Patched(None, machine="Generic module with {mcu}"))
sys.modules["machine"] = Patched(None, reset=lambda: sys.exit(75))
{extra}
if os.getenv("RUN_MAIN") and "main.py" in os.listdir():
    try:
        exec(open("main.py").read(), dict(__name__="__main__"))
    except SystemExit:  # which would only lead to the prompt
        ffi.open(None).func("v", "_exit", "i")(75)
"""
_OLD = """
sys.modules["sys"] = Patched(sys, implementation=Patched(sys.implementation, version=(1, 19, 1), _mpy=6))
"""


def make_image(chip, payload=b"new MicroPython"):
    """The start of a flash image: a boot header, a partition table, and `payload` as the application."""
    offset = _OFFSETS.get(chip, 0)
    header = b"\xe9\x00\x02\x20" + bytes(8) + _IMAGE_IDS[chip].to_bytes(2, "little")
    image = header.ljust(0x8000 - offset, b"\0") + b"\xaa\x50"
    return image.ljust(0x10000 - offset, b"\xff") + payload.ljust(4096, b"\xff")


def superblock(size):
    """The start of a littlefs of `size` bytes, as MicroPython formats it."""
    return b"\1\0\0\0\xf0\x0f\xff\xf7littlefs/\xe0\0\x10\1\0\2\0" + struct.pack("<II", 4096, size // 4096)


class CabledBoard:
    """`micropython` is "new", "old" or None. `pull_after` unplugs it after that many bytes from the host.

    `boot` is more code to run at each start.
    """

    def __init__(self, program, folder, chip="esp32", micropython="new", over="pty", heap="1M", boot=""):
        self.program, self.folder, self.chip, self.micropython = program, folder, chip, micropython
        self.over, self.heap, self.boot = over, heap, boot
        folder.mkdir(exist_ok=True)
        self.flash = bytearray(b"\xa5" * FLASH_BYTES)  # a factory's demonstration program
        if micropython:
            self.flash[0x200000:0x200020] = superblock(FLASH_BYTES - 0x200000)
        self.psram_code = 0  # as in an S3's fuses: 1 for 8 MB, 2 for 2 MB
        self.pull_after = None
        self.received, self.log = 0, b""
        self._process = self._console = self._loader = self._host = self._listener = None
        self._descriptors = []

    def __enter__(self):
        self._start(run_main=True)
        self.plug_in()
        return self

    def __exit__(self, *_):
        self.unplug()
        self._stop()
        print("The board's last output:", self.log[-2000:].decode(errors="replace"))

    def plug_in(self):
        if self.over == "pty":
            self._host, far = pty.openpty()
            tty.setraw(far)
            os.set_blocking(self._host, False)
            self.port, self._descriptors = os.ttyname(far), [far]
        else:
            self._listener = socket.create_server(("127.0.0.1", 0))
            self.port = f"socket://127.0.0.1:{self._listener.getsockname()[1]}"
        self._plugged = True
        self._thread = threading.Thread(target=self._relay, daemon=True)
        self._thread.start()

    def unplug(self):
        self._plugged = False
        self._thread.join()

    def power_cycle(self):
        self.unplug()
        self.pull_after = self._loader = None
        self._start(run_main=True)
        self.plug_in()

    def _start(self, run_main):
        self._stop()
        if not self.micropython:
            return
        script = self.folder.with_name(self.folder.name + "-boot.py")
        extra = self.boot + (_OLD if self.micropython == "old" else "")
        script.write_text(_BOOT.format(name=BROKER_NAME, mcu=self.chip.upper(), extra=extra))
        self._console, self._far = pty.openpty()
        tty.setraw(self._far)
        modes = termios.tcgetattr(self._far)
        modes[3] |= termios.ISIG | termios.NOFLSH
        termios.tcsetattr(self._far, termios.TCSANOW, modes)
        # The shell opens the terminal in a new session, so that Ctrl-C interrupts as it does on a board.
        command = ["sh", "-c", 'exec "$@" <>"$0" >&0 2>&0', os.ttyname(self._far)]
        command += [self.program, "-X", f"heapsize={self.heap}", "-i", script]
        environment = {"MICROPYPATH": ".frozen"} | ({"RUN_MAIN": "1"} if run_main else {})
        self._process = subprocess.Popen(command, cwd=self.folder, env=environment, start_new_session=True)
        self._entering_raw = not run_main

    def _stop(self):
        if self._process:
            self._process.kill()
            self._process.wait()
            os.close(self._console)
            os.close(self._far)
        self._process = self._console = None

    def _relay(self):
        while self._plugged:
            sources = [source for source in (self._host, self._console, self._listener) if source is not None]
            ready = select.select(sources, [], [], 0.02)[0]
            if self._console in ready:
                self._from_board(os.read(self._console, 4096))
            elif self._process and self._process.poll() is not None:
                soft = self._process.returncode == 0  # Ctrl-D in the raw REPL, which skips main.py
                self._to_host(b"OK\r\nMPY: soft reboot\r\n" if soft else b"\x1b[0;32mrst:0xc\x1b[0m\r\n")
                self._start(run_main=not soft)
            if self._host in ready:
                self._read_host()
            elif self._listener in ready:
                connection = self._listener.accept()[0]
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # a cable holds nothing back
                self._host = connection.detach()
        for descriptor in [self._host, *self._descriptors]:
            if descriptor is not None:
                os.close(descriptor)
        if self._listener:
            self._listener.close()
        self._host = self._listener = None

    def _from_board(self, data):
        self.log += data
        if not self._entering_raw:
            self._to_host(data)
        elif data.endswith(b" "):  # the prompt
            self._entering_raw = False
            os.write(self._console, b"\x01")

    def _read_host(self):
        data = b""
        with suppress(ConnectionError):
            data = os.read(self._host, 4096)
        if not data:
            os.close(self._host)
            self._host = None
            return
        self.received += len(data)
        if self.pull_after is not None and self.received > self.pull_after:
            self._plugged = False
            return
        if not self._loader and SYNC in data:  # esptool has pulsed the reset line, which this cable lacks
            self._stop()
            self._loader = Loader(self.chip, self.flash, self.psram_code)
        elif self._loader and data.startswith(b"\r\x03"):
            self._leave_loader()
        if self._loader:
            self._to_host(self._loader.feed(data))
        elif self._console is not None:
            os.write(self._console, data)

    def _leave_loader(self):
        if self._loader.erased:
            shutil.rmtree(self.folder)
            self.folder.mkdir()
        if self._loader.written:
            offset, image = _OFFSETS.get(self.chip, 0), make_image(self.chip)
            self.micropython = "new" if self.flash[offset : offset + len(image)] == image else None
        self._loader = None
        self._start(run_main=True)

    def _to_host(self, data):
        # Like a UART, it drops what nobody listens to.
        while data and self._host is not None and select.select([], [self._host], [], 1)[1]:
            try:
                data = data[os.write(self._host, data) :]
            except OSError:
                return
