"""What a node remembers of its earlier boots: how they ended, and the time."""

import time

from . import const
from .storage import Folder, load_notes, save_notes

SAFE_MODE_CRASHES = 3
OFFLINE_RESTART = const(8)  # this and the next four index wire_host.RESET_CAUSES
_POWER_ON = const(1)
_HARD_RESET = const(2)
_WATCHDOG = const(3)
_CRASH = const(6)
_PLANNED_RESTART = const(7)
_LONGEST_RESTART_MS = const(120000)
_NOTES = "life.json"


def _system_ms() -> int:
    """The system's clock. It may be wrong, but it runs on through a restart."""
    return time.time_ns() // 1000000


class Life:
    """Making one begins a boot. `written` identifies the settings: new ones deserve a fresh start.

    Version 1 firmware reads the same notes after a rollback, so keys may be added but not changed.
    """

    def __init__(self, storage: Folder, written: int, reset_cause: int) -> None:
        self._storage = storage
        notes = load_notes(storage, _NOTES)
        end, self._handover = notes.get("end"), notes.get("handover")
        if reset_cause == _POWER_ON:
            self._handover = None
        if end == "crash":
            reset_cause = _CRASH
        elif reset_cause == _HARD_RESET and written > notes.get("written", -1):
            reset_cause = _PLANNED_RESTART  # by `evinet flash`, which brings new settings and leaves no note
        elif end == "planned" and reset_cause in (0, _HARD_RESET):  # how machine.reset() shows
            reset_cause = OFFLINE_RESTART if notes.get("offline") else _PLANNED_RESTART
        self.reset_cause = reset_cause
        # A power cut is no fault of the node's. A hang or a panic leaves no note, only its reset cause.
        crashed = end != "planned" and reset_cause in (_HARD_RESET, _WATCHDOG, _CRASH)
        if notes.get("written") != written:
            notes, crashed = {"written": written, "crashes": 0, "time_s": written}, False
        self._notes = notes
        self.note(end="unknown", crashes=notes["crashes"] + int(crashed), offline=False, handover=None)
        self.safe_mode: bool = notes["crashes"] >= SAFE_MODE_CRASHES
        self.time_s: int = notes["time_s"]

    def note(self, **changes: object) -> None:
        if any(self._notes.get(key) != changes[key] for key in changes):
            self._notes.update(changes)
            try:
                save_notes(self._storage, _NOTES, self._notes)
            except OSError:
                pass  # a full flash must not stop the node that would empty it

    def leave_handover(self, handover: dict) -> None:
        """Leave `Node.handover` for the next boot."""
        self.note(handover=[_system_ms(), handover])

    def take_handover(self) -> "tuple[dict, int] | None":
        """What the last boot left, and how many milliseconds ago. Call it before the date is set."""
        if self._handover:
            (left_ms, handover), self._handover = self._handover, None
            age_ms = _system_ms() - left_ms
            if 0 <= age_ms <= _LONGEST_RESTART_MS:
                return handover, age_ms
        return None
