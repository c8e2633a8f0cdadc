"""The thread that empties one destination's outbox, and tries for ever with a growing pause."""

import logging
import threading
import traceback
from abc import ABC, abstractmethod

from evinet.errors import EvinetError

log = logging.getLogger(__name__)

FIRST_PAUSE_S = 1.0


class DeliveryError(EvinetError):
    """A destination did not take a message. It has asked to be left alone for `wait_s`."""

    def __init__(self, text: str, wait_s: float = 0) -> None:
        super().__init__(text)
        self.wait_s = wait_s


class SendingThread(ABC):
    """Each destination has its own, so that one that hangs holds up no other."""

    name: str

    def __init__(self, longest_pause_s: float) -> None:
        self.problem: str | None = None
        self.counters: dict[str, int] = {}
        self._longest_pause_s = longest_pause_s
        self._news, self._stopping = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name=self.name, daemon=True)

    @abstractmethod
    def work(self) -> float | None:
        """Send what is due, or raise. Return the seconds until more may be, or None if that takes news."""

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        """Look for waiting events. Nothing is sent before the first call."""
        self._news.set()

    def stop(self) -> None:
        self._stopping.set()
        self._news.set()
        self._thread.join(2)

    @property
    def is_stopping(self) -> bool:
        return self._stopping.is_set()

    def report(self, problem: str | None) -> None:
        """Set `problem`, and log it if it is a new one."""
        if problem and problem != self.problem:
            log.error("%s; its alarms are kept, and will be tried again", problem)
        elif self.problem and not problem:
            log.warning("%s: nothing is held up any more", self.name)
        self.problem = problem

    def _run(self) -> None:
        pause_s = FIRST_PAUSE_S
        self._news.wait()
        while not self.is_stopping:
            self._news.clear()
            try:
                wait_s = self.work()
            except Exception as error:
                self.report(str(error) if isinstance(error, EvinetError) else self._describe_fault(error))
                asked_s = error.wait_s if isinstance(error, DeliveryError) else 0
                self._stopping.wait(max(asked_s, FIRST_PAUSE_S))
                wait_s = max(0, pause_s - max(asked_s, FIRST_PAUSE_S))  # a new alarm cuts this part short
                pause_s = min(2 * pause_s, self._longest_pause_s)
            else:
                pause_s = pause_s if self.problem else FIRST_PAUSE_S
            if not self.is_stopping:
                self._news.wait(wait_s)

    def _describe_fault(self, error: Exception) -> str:
        """Without the error's own text, which could hold a URL."""
        place = traceback.extract_tb(error.__traceback__)[-1]
        return f"{self.name} failed with {type(error).__name__} at {place.filename}:{place.lineno}"
