"""Bringing a board to the MicroPython that the firmware needs."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from evinet.boards import image
from evinet.boards.board import Facts, SerialBoard
from evinet.boards.chips import Chip
from evinet.boards.firmware import native_arch
from evinet.boards.ports import NoAnswerError, Port
from evinet.boards.saved_spool import SavedSpool
from evinet.errors import EvinetError

_RESTART_S = 60  # a first start formats the file system
_REAPPEAR_S = 20


def usable_arch(facts: Facts) -> str | None:
    """The instruction set to compile for, or None if this MicroPython cannot run the firmware."""
    return native_arch(facts.mpy) if facts.version >= image.MICROPYTHON else None


@dataclass(frozen=True)
class ImageChoices:
    """What the user said about MicroPython itself."""

    file: Path | None = None  # in place of a download
    erase: bool = False
    psram: bool = False

    def ask_for_rewrite(self, facts: Facts) -> bool:
        lacks_psram_image = bool(facts.chip.psram_variant) and not facts.chip.uses_psram_image
        return self.erase or (self.psram and lacks_psram_image)


@dataclass(frozen=True)
class Installer:
    """`tell` gets a line for each step. `agree` and `check` may raise, before anything is written."""

    port: Port
    choices: ImageChoices
    saved_spool: SavedSpool
    tell: Callable[[str], None]
    agree: Callable[[str], None]
    check: Callable[[Chip], None]

    def install(self, facts: Facts | None, spool: dict[str, bytes]) -> None:
        """`facts` are those of the MicroPython that the board runs now, if one answered, and `spool` is
        what an erase must not lose.
        """
        found = self.port.following(image.identify, time.monotonic() + _REAPPEAR_S)
        has = f"MicroPython {facts.version_text}" if facts else "no MicroPython that answers"
        self.tell(f"Found an {found.chip.title} on {self.port.name} with {has}")
        chip = found.with_its_psram(self.choices.psram or bool(facts and facts.chip.uses_psram_image))
        if not self.choices.file and not image.can_download(chip):
            remedy = f"to use its PSRAM, fetch {image.image_url(chip)} and give it with --image"
            if self.choices.psram:
                raise EvinetError(remedy)
            self.tell(f"The plain image will do; {remedy} and --psram")
            chip = found.chip
        self.check(chip)
        if self.choices.file:
            image.check_image(self.choices.file, chip)
        has_files = bool(facts) or found.file_system_bytes is not None
        if has_files and not found.files_can_stay and not self.choices.erase:
            raise EvinetError(
                "this board's file system does not fill its flash, so MicroPython 1.26 and later would "
                "never start on it. Run this again with --erase, which deletes its files"
                + (", except a node's unsent readings" if facts else "")
            )
        erase = self.choices.erase or not has_files
        effect = "This erases everything on it" if erase else "The files on it stay"
        if spool:
            effect += ", except the node's unsent readings"
        self.agree(f"Write {self.choices.file or image.image_url(chip)} to the board? {effect}.")
        path = self.choices.file or image.download(chip)
        if spool:
            self.saved_spool.save(spool)
            self.tell(f"Saved the node's unsent readings in {self.saved_spool.folder}")
        self.tell("Writing MicroPython, which takes about a minute")
        self.port.following(
            lambda name: image.write_image(name, chip, path, erase), time.monotonic() + _REAPPEAR_S
        )

    def reconnect(self) -> tuple[SerialBoard, Facts]:
        """Wait for the new MicroPython to answer. The caller closes the board."""

        def enter(name: str) -> tuple[SerialBoard, Facts]:
            board = SerialBoard(name)
            try:
                if facts := board.enter(patience=4):
                    return board, facts
                raise NoAnswerError("MicroPython is written but does not answer; press RESET and flash again")
            except BaseException:
                board.close()
                raise

        return self.port.following(enter, time.monotonic() + _RESTART_S)
