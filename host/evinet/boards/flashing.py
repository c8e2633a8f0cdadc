"""From a board on a cable to a node whose first reading the host has acknowledged."""

import re
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from evinet.boards import image
from evinet.boards.board import BoardError, Facts, SerialBoard
from evinet.boards.chips import Chip
from evinet.boards.micropython import ImageChoices, Installer, usable_arch
from evinet.boards.ports import Port
from evinet.boards.provision import CA, MAIN, PACKAGE, Order
from evinet.boards.reach import serve_command
from evinet.boards.saved_spool import SavedSpool, read_spool
from evinet.errors import EvinetError

_FIRMWARE_HEAP_BYTES = 65536
_SHORT_OF_MEMORY = "short of memory"  # in the node's log
_SMALLER_MODEL = "train it on fewer features or classes, or use a board with more RAM, such as an ESP32-S3"


@dataclass(frozen=True)
class Flasher:
    """`tell` gets a line for each step. `agree` is asked before MicroPython is written, and may raise."""

    order: Order
    port: Port
    tell: Callable[[str], None]
    agree: Callable[[str], None]
    chip: Chip | None  # if given, any other is refused
    choices: ImageChoices

    def flash(self, wait_s: float) -> None:
        spool = {}
        with SerialBoard(self.port.name) as board:
            facts = board.enter()
            if facts and (arch := usable_arch(facts)) and not self.choices.ask_for_rewrite(facts):
                return self._install(board, facts, arch, wait_s)
            if facts:
                self._check(facts.chip)
            if facts and self.choices.erase:
                try:
                    spool = read_spool(board)
                except BoardError as error:
                    self.tell(f"Could not read the node's unsent readings ({error}), so an erase loses them")
        installer = Installer(self.port, self.choices, self._saved_spool, self.tell, self.agree, self._check)
        installer.install(facts, spool)
        board, facts = installer.reconnect()
        with board:
            if not (arch := usable_arch(facts)):
                raise EvinetError(
                    f"that image is MicroPython {facts.version_text}; use {image.image_url(facts.chip)}"
                )
            return self._install(board, facts, arch, wait_s)

    @property
    def _saved_spool(self) -> SavedSpool:
        return SavedSpool(self.order.site, self.order.node)

    def _check(self, chip: Chip) -> None:
        if self.chip not in (None, chip):
            raise EvinetError(
                f"the board on {self.port.name} is an {chip.title}; correct --chip, or leave it out"
            )
        self.order.settings.check(self.order.model.features, chip)

    def _install(self, board: SerialBoard, facts: Facts, arch: str, wait_s: float) -> None:
        self.tell(f"Found an {facts.chip.title} on {self.port.name} with MicroPython {facts.version_text}")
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
        if self._saved_spool.restore(board):
            self.tell("Put the node's unsent readings back")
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
        """Show the node's log until the aggregator acknowledges a reading, or say what stood in the way."""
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
            elif said.startswith(("link down", "network down", "cannot start")):
                # A shortage of memory causes other errors in its wake, which would mislead.
                connected, trouble = False, trouble if _SHORT_OF_MEMORY in trouble else f" ({said})"
            elif (stored := re.match(r"acknowledged (\d+)", said)) and 0 < first <= int(stored[1]):
                if not re.search(r"=-?\d", values):
                    raise EvinetError("the node reports, but no sensor gave a value; check the wiring")
                return
        if not first:
            raise EvinetError(
                f"the node is flashed but took no reading{trouble}; watch it with `evinet monitor`"
            )
        raise EvinetError(
            f"the node is flashed and keeps its readings. It {self._why_unheard(connected, trouble)}"
        )

    def _why_unheard(self, connected: bool, trouble: str) -> str:
        settings = self.order.settings
        assert settings.broker
        serve = serve_command(self.order.site, settings.broker.endpoint)
        if connected:
            return (
                f"reached the broker, but no aggregator of this site acknowledged its reading; run `{serve}`"
            )
        if _SHORT_OF_MEMORY in trouble:
            smaller = "give the broker a P-256 certificate (`evinet serve --tls` makes one), or "
            return (
                f"ran out of memory while connecting{trouble}; {smaller if settings.broker.ca else ''}"
                "use a smaller model, or a board with PSRAM"
            )
        if re.search("ca.pem|certificate|X509", trouble, re.IGNORECASE):
            return f"refused the broker's certificate{trouble}; check --ca, and that it is for this address"
        network = "the Ethernet cable" if settings.ethernet else "the Wi-Fi settings"
        return f"did not reach the broker{trouble}; check {network} and the firewall, and run `{serve}`"
