"""Putting MicroPython itself on a board. esptool is GPL, so it runs as a program of its own."""

import hashlib
import re
import struct
import subprocess
import sys
import tempfile
from http.client import HTTPException
from pathlib import Path
from typing import NamedTuple
from urllib.request import urlopen

from platformdirs import user_cache_path

from evinet.boards.chips import Chip, chip_named
from evinet.boards.ports import NoAnswerError
from evinet.errors import EvinetError
from evinet.files import write_file

MICROPYTHON = (1, 29, 0)
DOWNLOADS = "https://micropython.org/resources/firmware/"
_RELEASE = "20260824-v1.29.0"
# ESP32_GENERIC-SPIRAM is left out, for its digest could not be confirmed. So it is never downloaded.
SHA256 = {
    "ESP32_GENERIC": "e67ad6015a0a504c1fec9aa9bbf589d0432ed28e62546f4f8dd8a147f8bd95f6",
    "ESP32_GENERIC_S2": "c7e30ea6978437432cbb6233886a8037db766e84d6ae844acb6ed20d00cf5873",
    "ESP32_GENERIC_S3": "1dd9dcd27ba2d6a1cb7f7b49a063f46d3d807d68b0151161233920228285e300",
    "ESP32_GENERIC_S3-SPIRAM_OCT": "ab24eadfe3ef0e6ee38834d730e648def7cd82f3fa51ee0bbc59c29a6e1bd176",
    "ESP32_GENERIC_C3": "bf72ed9eb88ad3a8f49d02c3d371f9ea34c90a8a303aeb9e324d8efd4a2a655a",
    "ESP32_GENERIC_C6": "3688ba4e2c3949e639f5772e99fdb0efa1258b162a496133f78c108434195c89",
}
_MAX_IMAGE_BYTES = 16 << 20
_PARTITION_TABLE, _FILE_SYSTEM, _BLOCK = 0x8000, 0x200000, 4096  # where the official images put them
# A littlefs superblock: revision | tag | "littlefs" | tag | version | block size | block count
_SUPERBLOCK = struct.Struct("<8x8s8xII")
_BOOT_BUTTON = "hold the BOOT button, press RESET, let go of BOOT and try again"


class Found(NamedTuple):
    """What the chip's loader tells."""

    chip: Chip
    flash_bytes: int | None  # None if esptool does not know the flash chip
    file_system_bytes: int | None  # None if MicroPython's file system is not there
    psram: str | None  # PSRAM in the chip's own package: its size such as "8MB", or "" if that is not told

    @property
    def files_can_stay(self) -> bool:
        """From 1.26 the file system reaches to the end of the flash, and one of another size does not mount.

        MicroPython then calls it corrupted, and never starts.
        """
        if self.file_system_bytes is None:
            return False
        return self.flash_bytes in (None, _FILE_SYSTEM + self.file_system_bytes)

    def with_its_psram(self, asked: bool) -> Chip:
        """The chip, marked if it needs a special image for its PSRAM. `asked` says that the board has some.

        The ESP32's plain image has no PSRAM. The S3's finds the quad kind but not the octal, which is what
        8 or 16 MB in the chip's package are.
        """
        if self.chip.name == "esp32s3" and self.psram is not None:
            needed = self.psram in ("8MB", "16MB")
        else:
            needed = asked or self.psram is not None
        return self.chip.with_psram_image() if needed else self.chip


def identify(port: str) -> Found:
    """Ask the chip's loader what it is. Changes nothing, and leaves the loader running."""
    with tempfile.TemporaryDirectory() as folder:
        blocks = Path(folder, "blocks")
        command = ["--after", "no-reset", "read-flash", "--flash-size", "detect"]
        output, failure = _esptool(port, [*command, hex(_FILE_SYSTEM), str(2 * _BLOCK), str(blocks)], 90)
        named = re.search(r"Connected to (\S+) on", output)
        if not named:
            raise NoAnswerError(
                f"neither MicroPython nor an ESP32's loader answers on {port}; {_BOOT_BUTTON}"
            )
        chip = chip_named(named[1])
        if failure:
            raise NoAnswerError(
                f"could not read the flash ({failure}); check the cable, and that it has 4 MB"
            )
        start = blocks.read_bytes()
    # littlefs has two superblocks, at least one of which is whole.
    superblocks = [_SUPERBLOCK.unpack_from(start, offset) for offset in (0, _BLOCK)]
    sizes = [block_size * count for name, block_size, count in superblocks if name == b"littlefs"]
    flash = re.search(r"Auto-detected flash size: (\d+)MB", output)
    psram = re.search(r"(?<!No )Embedded PSRAM ?(\d+MB)?", output)
    return Found(
        chip,
        flash_bytes=int(flash[1]) << 20 if flash else None,
        file_system_bytes=sizes[0] if sizes else None,
        psram=(psram[1] or "") if psram else None,
    )


def image_name(chip: Chip) -> str:
    board = f"ESP32_GENERIC_{chip.name[5:].upper()}".rstrip("_")
    return f"{board}-{chip.psram_variant}" if chip.uses_psram_image else board


def image_url(chip: Chip) -> str:
    return f"{DOWNLOADS}{image_name(chip)}-{_RELEASE}.bin"


def can_download(chip: Chip) -> bool:
    return image_name(chip) in SHA256


def download(chip: Chip) -> Path:
    """Return the official image, fetching it unless the cache has it whole."""
    url, digest = image_url(chip), SHA256[image_name(chip)]
    path = user_cache_path("evinet", ensure_exists=True) / url.rpartition("/")[2]
    if path.exists() and hashlib.sha256(path.read_bytes()).hexdigest() == digest:
        return path
    otherwise = "fetch it some other way and give it with --image"
    try:
        with urlopen(url, timeout=30) as response:
            content = response.read(_MAX_IMAGE_BYTES)
    except (OSError, HTTPException) as error:
        raise EvinetError(
            f"could not download {url} ({getattr(error, 'reason', error)}); {otherwise}"
        ) from None
    if hashlib.sha256(content).hexdigest() != digest:
        raise EvinetError(f"what came from {url} is not the official image; try again, or {otherwise}")
    write_file(path, content)
    return path


def check_image(path: Path, chip: Chip) -> None:
    """Refuse a file that would leave this chip unable to start."""
    with path.open("rb") as file:
        content = file.read(_MAX_IMAGE_BYTES)
    # A boot image starts with 0xE9 and has its chip's number at byte 12; a partition entry starts with AA 50.
    table = _PARTITION_TABLE - chip.image_offset
    if content[:1] != b"\xe9" or int.from_bytes(content[12:14], "little") != chip.image_id:
        problem = f"is not an image for the {chip.title}"
    elif content[table : table + 2] != b"\xaa\x50":
        problem = "has no partition table, so it is not a whole image"
    else:
        return
    raise EvinetError(f"{path} {problem}; the right one is {image_url(chip)}")


def write_image(port: str, chip: Chip, path: Path, erase: bool) -> None:
    """Write an image, which esptool then verifies, and restart. Files on the board stay unless `erase`."""
    command = ["--chip", chip.name, "--baud", "460800", "write-flash", *(["--erase-all"] if erase else [])]
    _, failure = _esptool(port, [*command, hex(chip.image_offset), str(path.absolute())], timeout_s=600)
    if failure:
        raise NoAnswerError(f"writing MicroPython failed ({failure}); check the cable, then {_BOOT_BUTTON}")


def _esptool(port: str, arguments: list[str], timeout_s: float) -> tuple[str, str | None]:
    """Return what esptool printed and, if it failed, why."""
    command = [sys.executable, "-m", "esptool", f"--port={port}", *arguments]
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=timeout_s,
        )
    except subprocess.TimeoutExpired:
        return "", f"esptool took over {timeout_s:g} s"
    if done.returncode == 0:
        return done.stdout, None
    complaint = " ".join(done.stderr.split())
    cause = re.findall(r"(?:error occurred|ERROR|\w+Error|\w+Exception): (.*?)(?:\. |$)", complaint)
    return done.stdout, cause[-1][:200] if cause else f"esptool exited with {done.returncode}"
