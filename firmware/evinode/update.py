"""Updates: receive a bundle, unpack it into the spare slot, and keep it only if it proves itself.

The loader runs a slot on trial once. So any restart before `keep`, whatever its cause, is a rollback.
"""

from binascii import hexlify
from hashlib import sha256

from . import const, wire, wire_update
from .slots import DOWNLOAD, NOTES, SLOTS, Slots
from .storage import load_notes, save_notes

_COPY_BYTES = const(512)


class Updater:
    def __init__(self, slots: Slots) -> None:
        self._slots = slots
        self._storage = storage = slots.storage
        self._notes = notes = load_notes(storage, NOTES)
        if slots.state == wire.ON_TRIAL:
            if slots.good() == notes["slot"]:
                self._enter(wire.KEPT)
            elif slots.running != notes["slot"]:
                self._enter(wire.ROLLED_BACK)
        self.running_trial = slots.state == wire.ON_TRIAL
        self.trial_ms: int = notes.get("trial_s", 0) * 1000
        self.proof = 0  # the reading whose acknowledgement ends the trial
        # Version 1 firmware leaves no such note, and reads only its own records.
        self.previous_version: int = notes.get("previous_version", 1)
        self._unproven = set(notes.get("working", ()))

    def _enter(self, state: int) -> None:
        if state != wire.RECEIVING and state != wire.ON_TRIAL:
            self._slots.drop_download()
            self._notes = {}  # what is left is small enough for littlefs to store without a free block
        self._notes["counter"] = self._slots.counter
        self._notes["state"] = self._slots.state = state
        save_notes(self._storage, NOTES, self._notes)

    def receive(self, signer: wire.Signer, body: "bytes | memoryview") -> None:
        message = wire_update.decode_update(signer, body)
        if isinstance(message, wire_update.Offer):
            self._offer(message)
        else:
            self._chunk(message)

    def _offer(self, offer: wire_update.Offer) -> None:
        if offer.counter <= self._slots.counter or self._slots.state == wire.ON_TRIAL:
            return
        digest = hexlify(offer.digest).decode()
        if self._slots.state != wire.RECEIVING or digest != self._notes["digest"]:
            self._slots.drop_download()
        self._slots.counter = offer.counter
        self._notes = {"digest": digest, "size": offer.size, "trial_s": offer.trial_s}
        try:
            self._enter(wire.RECEIVING if offer.size <= wire_update.MAX_BUNDLE_BYTES else wire.NO_SPACE)
        except OSError:
            self._enter(wire.NO_SPACE)

    def _chunk(self, chunk: wire_update.Chunk) -> None:
        if (chunk.counter, chunk.offset) == (
            self._slots.counter,
            self._slots.offset,
        ) and self._slots.state == wire.RECEIVING:
            try:
                self._storage.append(DOWNLOAD, chunk.data)
                self._slots.offset += len(chunk.data)
            except OSError:
                self._enter(wire.NO_SPACE)

    def complete(self) -> bool:
        return self._slots.state == wire.RECEIVING and self._slots.offset >= self._notes["size"]

    def install(self, working: "list[str]") -> bool:
        """Put the complete download on trial, which needs a restart. `working` are the channels to prove."""
        good = self._slots.good()
        spare = "b" if good == "a" else "a"
        try:
            self._unpack(spare)
            self._notes["slot"], self._notes["working"] = spare, working
            self._notes["previous_version"] = wire.VERSION
            self._enter(wire.ON_TRIAL)
        except (OSError, ValueError) as error:
            self._empty(spare)
            self._enter(wire.NO_SPACE if isinstance(error, OSError) else wire.DAMAGED)
            return False
        save_notes(self._storage, SLOTS, {"good": good, "trial": spare})
        return True

    def prove(self, number: int, working: "list[str]", channels: "tuple[str, ...]") -> None:
        """On trial, note that the `working` channels were measured and stored, up to reading `number`.

        A channel that the update has taken away needs no proof, as long as something is measured.
        """
        if not working and self._unproven:
            return
        self._unproven = {name for name in self._unproven if name in channels and name not in working}
        if not self._unproven:
            self.proof = number

    def keep(self) -> None:
        save_notes(self._storage, SLOTS, {"good": self._slots.running, "trial": None})
        self.running_trial = False
        self._enter(wire.KEPT)

    def _empty(self, slot: str) -> None:
        for name in list(self._storage.names(slot)):
            self._storage.remove(slot + "/" + name)

    def _unpack(self, spare: str) -> None:
        """Goes one file at a time, because a list of them all would be the peak of the node's heap."""
        storage, running, download_bytes = self._storage, self._slots.running + "/", self._slots.offset

        def copy(source: str, offset: int, size: int, path: str) -> None:
            for at in range(0, size or 1, _COPY_BYTES):
                storage.append(
                    spare + "/" + path, storage.read(source, offset + at, min(_COPY_BYTES, size - at))
                )

        digest = sha256()
        for at in range(0, download_bytes, _COPY_BYTES):
            digest.update(storage.read(DOWNLOAD, at, _COPY_BYTES))
        if hexlify(digest.digest()).decode() != self._notes["digest"]:
            raise ValueError("wrong digest")
        self._empty(spare)
        replaced = set()
        for path, offset, size in wire_update.decode_bundle(
            lambda at, size: storage.read(DOWNLOAD, at, size), download_bytes
        ):
            copy(DOWNLOAD, offset, size, path)
            replaced.add(path.split("/")[0])
        for path in wire_update.BUNDLE_FILES:
            if path not in replaced and (size := storage.size(running + path)):
                copy(running + path, 0, size, path)
        if "evinode" not in replaced:
            for name in storage.names(running + "evinode"):
                path = "evinode/" + name
                copy(running + path, 0, storage.size(running + path), path)
