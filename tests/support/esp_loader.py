"""An ESP32's serial loader and its flash, as far as esptool uses them.

The protocol is that of esptool's "Serial Protocol" page: SLIP frames, each a command or a reply.
"""

import hashlib
import struct
import zlib

FLASH_BYTES = 4 << 20
SYNC = b"\xc0\x00\x08\x24\x00"

# The number in the security information, or else the value of the register that tells older chips apart.
_CHIP_IDS = {"esp32s3": 9, "esp32c3": 5, "esp32c6": 13, "esp32h2": 16}
_MAGIC = {"esp32": 0x00F01D83, "esp32s2": 0x000007C6}
_SPI_DATA = (0x3FF42080, 0x3F402058, 0x60002058, 0x60003058)
_UART_DIVIDERS = (0x3FF40014, 0x3F400014, 0x60000014)
_WINBOND = 0x40EF  # the byte above it is the log of the size
_S3_PSRAM_FUSES = 0x60007054


def _slip(packet):
    return b"\xc0" + packet.replace(b"\xdb", b"\xdb\xdd").replace(b"\xc0", b"\xdb\xdc") + b"\xc0"


class Loader:
    """`feed` takes bytes from the host and returns the answer. `written` tells that a write has ended."""

    def __init__(self, chip, flash, psram_code=0):
        self.chip, self.flash, self.psram_code = chip, flash, psram_code
        self.written = self.erased = self._stub = False
        self._pending = b""

    def feed(self, data):
        *frames, self._pending = (self._pending + data).split(b"\xc0")
        packets = [frame.replace(b"\xdb\xdc", b"\xc0").replace(b"\xdb\xdd", b"\xdb") for frame in frames]
        # Shorter packets acknowledge blocks that were read.
        return b"".join(_slip(reply) for p in packets if len(p) >= 8 for reply in self._obey(p[1], p[8:]))

    def _reply(self, command, value=0, data=b"", error=0):
        body = data + bytes([bool(error), error]) + (b"" if self._stub else b"\0\0")
        return struct.pack("<BBHI", 1, command, len(body), value) + body

    def _register(self, address):
        if address == 0x40001000:
            return _MAGIC.get(self.chip, 0)
        if address in _SPI_DATA:
            return _WINBOND | (len(self.flash).bit_length() - 1) << 16
        if address == _S3_PSRAM_FUSES:
            return self.psram_code << 3
        return 40_000_000 // 115200 if address in _UART_DIVIDERS else 0

    def _obey(self, command, data):
        done = [self._reply(command)]
        match command:
            case 0x08:  # sync, which follows a reset
                self._stub = False
                return [self._reply(command, 0x20120707)] * 8
            case 0x0A:
                return [self._reply(command, self._register(*struct.unpack("<I", data)))]
            case 0x14 if self.chip == "esp32":
                return [self._reply(command, error=5)]
            case 0x14:
                chip = struct.pack("<II", _CHIP_IDS[self.chip], 0) if self.chip in _CHIP_IDS else b""
                return [self._reply(command, data=bytes(12) + chip)]
            case 0x06:  # the stub is in RAM: run it
                self._stub = True
                return [*done, b"OHAI"]
            case 0x10:
                self._at, self._inflate = struct.unpack_from("<I", data, 12)[0], zlib.decompressobj()
            case 0x11:
                block = self._inflate.decompress(data[16:])
                self.flash[self._at : self._at + len(block)] = block
                self._at += len(block)
            case 0x13:
                start, size = struct.unpack_from("<II", data)
                self.written = hasattr(self, "_inflate")
                return [self._reply(command, data=hashlib.md5(self.flash[start : start + size]).digest())]
            case 0xD0:
                self.flash[:], self.erased = b"\xff" * len(self.flash), True
            case 0xD2:
                start, size, block = struct.unpack_from("<III", data)
                content = bytes(self.flash[start : start + size])
                blocks = [content[at : at + block] for at in range(0, size, block)]
                return [*done, *blocks, hashlib.md5(content).digest()]
        return done
