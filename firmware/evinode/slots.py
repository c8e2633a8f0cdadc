"""How the latest update stands. This is all that a node keeps loaded of updates; `update` does the work."""

from . import wire
from .storage import Folder, load_notes

NOTES = "update.json"
SLOTS = "slots.json"
DOWNLOAD = "update.bin"


class Slots:
    """`running` is the folder that the running files came from. The rest is as the node reports it."""

    def __init__(self, storage: Folder, running: str, least_counter: int) -> None:
        self.storage = storage
        self.running = running
        notes = load_notes(storage, NOTES)
        self.counter: int = max(notes.get("counter", 0), least_counter)
        # A board flashed since the last update has no use for what is left of it.
        self.state: int = notes["state"] if notes.get("counter") == self.counter else wire.NO_UPDATE
        self.offset = storage.size(DOWNLOAD) if self.state == wire.RECEIVING else 0
        # The updater takes heap, so a partial download does not load it until the host sends more.
        self.needs_updater = self.state == wire.ON_TRIAL or 0 < self.offset >= notes["size"]
        on_trial = self.state == wire.ON_TRIAL and running == notes["slot"]
        # The loader falls back on the flashed files when those in the good slot cannot start.
        self.rescuing = not on_trial and running != self.good()

    def drop_download(self) -> None:
        self.storage.remove(DOWNLOAD)
        self.offset = 0

    def good(self) -> str:
        try:
            return load_notes(self.storage, SLOTS).get("good", ".")
        except ValueError:  # the loader has said so, and chosen the flashed files
            return "."
