"""From a board on a cable to a node whose first reading the host has acknowledged."""

import re
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from evinet.boards import image
from evinet.boards.board import BoardError, Facts, SerialBoard
from evinet.boards.chips import Chip
from evinet.boards.firmware import native_arch
from evinet.boards.ports import Port
from evinet.boards.provision import CA, MAIN, PACKAGE, Order
from evinet.boards.reach import serve_command
from evinet.errors import EvinetError

_FIRMWARE_HEAP_BYTES = 65536
_RESTART_S = 20
_SMALLER_MODEL = "train it on fewer features or classes, or use a board with more RAM, such as an ESP32-S3"


@dataclass(frozen=True)
class Flasher:
    """`tell` gets a line for each step. `agree` is asked before MicroPython is written, and may raise."""

    order: Order
    port: Port
    tell: Callable[[str], None]
    agree: Callable[[str], None]
    chip: Chip | None = None  # if given, any other is refused
    image: Path | None = None

    def flash(self, wait_s: float) -> None:
        with SerialBoard(self.port.name) as board:
            facts = board.enter()
            if facts and (arch := _usable(facts)):
                return self._install(board, facts, arch, wait_s)
        self._write_micropython(facts)
        self.port.reopen(time.monotonic() + _RESTART_S).close()
        with SerialBoard(self.port.name) as board:
            facts = board.enter(patience=4)  # its first start formats the file system
            if not facts:
                raise EvinetError("MicroPython is written but does not answer; press RESET and flash again")
            if not (arch := _usable(facts)):
                raise EvinetError(
                    f"that image is MicroPython {_dotted(facts.version)}; use {image.image_url(facts.chip)}"
                )
            return self._install(board, facts, arch, wait_s)

    def _check(self, chip: Chip) -> None:
        if self.chip not in (None, chip):
            raise EvinetError(
                f"the board on {self.port.name} is an {chip.title}; correct --chip, or leave it out"
            )
        self.order.settings.check(self.order.model.features, chip)

    def _write_micropython(self, facts: Facts | None) -> None:
        chip, has_files = (facts.chip, True) if facts else image.identify(self.port.name)
        has = (
            f"MicroPython {_dotted(facts.version)}, which cannot run this firmware"
            if facts
            else "no MicroPython"
        )
        self.tell(f"Found an {chip.title} on {self.port.name} with {has}")
        self._check(chip)
        if self.image:
            image.check_image(self.image, chip)
        effect = "The files on it stay" if has_files else "This erases everything on it"
        self.agree(f"Write {self.image or image.image_url(chip)} to the board? {effect}.")
        path = self.image or image.download(chip)
        self.tell("Writing MicroPython, which takes about a minute")
        image.write_image(self.port.name, chip, path, erase=not has_files)

    def _install(self, board: SerialBoard, facts: Facts, arch: str, wait_s: float) -> None:
        self.tell(
            f"Found an {facts.chip.title} on {self.port.name} with MicroPython {_dotted(facts.version)}"
        )
        self._check(facts.chip)
        size, room = len(self.order.model.node_tables()), max(0, facts.free_heap - _FIRMWARE_HEAP_BYTES)
        if size > room:
            raise EvinetError(
                f"the model takes {size:,} bytes of RAM and this {facts.chip.title} has room for {room:,}; "
                + _SMALLER_MODEL
            )
        files = self.order.files(facts.chip, arch)
        try:
            self._copy(board, files, facts.free_flash)
        except BoardError as error:
            raise EvinetError(
                f"the board could not store its files ({error}); free some space on it"
            ) from None
        board.restart()
        if wait_s:
            self.tell(f"Restarted; waiting up to {wait_s:g} s for the first reading")
            self._await_reading(self.port.lines(board.serial, time.monotonic() + wait_s))

    def _copy(self, board: SerialBoard, files: dict[str, bytes], free_flash: int) -> None:
        board.load_helpers()
        changed = {path: data for path, data in files.items() if path != MAIN and not board.holds(path, data)}
        if (needed := sum(map(len, changed.values()))) > free_flash:
            raise EvinetError(
                f"the node's files take {needed:,} bytes and the board has {free_flash:,} free; "
                "delete other files from it, with `mpremote rm`"
            )
        self.tell(f"Copying {needed:,} bytes")
        # Without main.py the board stops at its prompt. So whenever the cable is pulled, and whatever the
        # self-test finds, nothing half-copied or wrong ever runs.
        board.remove(MAIN)
        for path in {CA, *board.files_under(PACKAGE)} - files.keys():
            board.remove(path)
        for path, content in changed.items():
            board.write(path, content)
        self.tell(f"Verified {len(files) - 1} files by their SHA-256; {self._self_test(board)}")
        board.write(MAIN, files[MAIN])

    def _self_test(self, board: SerialBoard) -> str:
        try:
            return board.run("import evinode.selftest\nevinode.selftest.run()", timeout_s=60)
        except BoardError as error:
            if str(error).startswith("MemoryError"):
                raise EvinetError(
                    f"the self-test ran out of RAM, so the model is too large; {_SMALLER_MODEL}"
                ) from None
            raise EvinetError(
                f"the self-test failed, so the node was not started ({error}); "
                "try another board, and report this line with the chip's name"
            ) from None

    def _await_reading(self, log: Iterable[str]) -> None:
        first, values, connected, trouble = 0, "", False, ""
        for line in log:
            if not (said := line.partition("evinode: ")[2]):
                continue
            self.tell(f"  {said}")
            if reading := re.match(r"reading (\d+)(.*)", said):
                first, values = first or int(reading[1]), reading[2]
            elif said == "connected":
                connected = True
            elif said.startswith("safe mode"):
                raise EvinetError("the node is flashed but keeps crashing, as shown above; correct that")
            elif said.startswith(("link down", "cannot start")):
                connected, trouble = False, f" ({said})"
            elif (stored := re.match(r"acknowledged (\d+)", said)) and 0 < first <= int(stored[1]):
                if not re.search(r"=-?\d", values):
                    raise EvinetError("the node reports, but no sensor gave a value; check the wiring")
                return
        assert self.order.settings.broker
        serve = serve_command(self.order.site, self.order.settings.broker.endpoint)
        if not first:
            raise EvinetError(
                f"the node is flashed but took no reading{trouble}; watch it with `evinet monitor`"
            )
        if connected:
            problem = "reached the broker, but no aggregator of this site acknowledged its reading; run"
        else:
            problem = f"did not reach the broker{trouble}; check the Wi-Fi settings and the firewall, and run"
        raise EvinetError(f"the node is flashed and keeps its readings. It {problem} `{serve}`")


def _usable(facts: Facts) -> str | None:
    return native_arch(facts.mpy) if facts.version >= image.MICROPYTHON else None


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))
