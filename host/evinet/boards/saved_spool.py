"""A node's unsent readings, kept on this computer while its board is erased."""

import shutil
import time
from dataclasses import dataclass
from pathlib import Path

from evinet.boards.board import SerialBoard
from evinet.files import write_file

_ON_BOARD = "spool"


def read_spool(board: SerialBoard) -> dict[str, bytes]:
    """The spool's files by name."""
    board.load_helpers()
    return {Path(path).name: board.read(path) for path in board.files_under(_ON_BOARD)}


@dataclass(frozen=True)
class SavedSpool:
    """It lies in the site's folder, so that a flash which fails after the erase can be run again."""

    site: Path
    node: str

    @property
    def folder(self) -> Path:
        return self.site / "saved-spools" / self.node

    def save(self, files: dict[str, bytes]) -> None:
        self._set_aside()
        self.site.mkdir(0o700, parents=True, exist_ok=True)
        self.folder.mkdir(0o700, parents=True)
        for name, content in files.items():
            write_file(self.folder / name, content, private=True)

    def restore(self, board: SerialBoard) -> bool:
        """Put the readings back, if any were saved. Call `board.load_helpers` first."""
        if not self.folder.exists():
            return False
        files = {f"{_ON_BOARD}/{path.name}": path.read_bytes() for path in sorted(self.folder.iterdir())}
        # A pulled cable may have left a part of this spool on the board. Any other must not be mixed with it.
        if not all(path in files and board.holds(path, files[path]) for path in board.files_under(_ON_BOARD)):
            self._set_aside()
            return False
        for path, content in files.items():
            board.write(path, content)
        shutil.rmtree(self.folder)
        return True

    def _set_aside(self) -> None:
        """On a board, an outdated copy would make the node use its readings' numbers a second time."""
        if self.folder.exists():
            self.folder.rename(self.folder.with_name(f"{self.node} unused {time.time_ns()}"))
