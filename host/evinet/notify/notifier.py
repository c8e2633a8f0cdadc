"""Telling one destination of alarms, reminding it, and sending it the weekly digest.

A letter leaves the database only once its message has been taken. A crash between the two sends it again.
"""

import threading
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta

from evinet.fleet.queries import Queries
from evinet.notify import messages
from evinet.notify.destinations import Destination, UnreachableError
from evinet.notify.gathering import plan
from evinet.notify.messages import Call, Message
from evinet.notify.pending import DIGEST, covers, read_pending
from evinet.notify.sending import DeliveryError, SendingThread
from evinet.site.settings import Route, weekly_time
from evinet.store.outbox import Outbox

_LOOK_EVERY_S = 30.0  # for reminders and the digest
HUNG_S = 60.0  # Apprise limits the wait for each byte, but not for a whole message


class Notifier(SendingThread):
    """`queries` is of one site, and gives the time. `address` is the dashboard's, for links, or is empty.

    It sends only while `is_serving()`, since an aggregator that stands by shares the outbox with another.
    """

    def __init__(
        self,
        queries: Queries,
        destination: Destination,
        address: str = "",
        is_serving: Callable[[], bool] = lambda: True,
    ) -> None:
        self.name = self.destination = destination.name
        super().__init__(longest_pause_s=60)
        assert queries.site
        self._queries, self._site, self._to = queries, queries.site, destination
        self._address, self._is_serving = address, is_serving
        self._outbox = Outbox(queries.store, queries.site, destination.name)
        self._seen: dict[int, float] = {}  # when each letter was first seen, by its position
        self._unrecorded: tuple[Sequence[int], Mapping[str, int]] | None = None
        self.counters.update(notifications=0, notification_failures=0)

    def work(self) -> float:
        if not self._is_serving():
            return _LOOK_EVERY_S
        self._record()
        route, now = self._to.route, self._queries.clock()
        now_ms = round(now * 1000)
        with self._queries.store.reading() as db:
            pending = read_pending(db, self._site, self._outbox, route, now_ms)
        if pending.needless:
            self._outbox.remove(pending.needless)
        if pending.finished:
            self._outbox.forget(pending.finished)
        positions = (position for call in pending.calls for position in call.positions)
        self._seen = {position: min(now, self._seen.get(position, now)) for position in positions}

        due = plan(pending.calls, self._seen, pending.late, now)
        refusals = [self._tell(calls, now_ms) for calls in due.messages if not self.is_stopping]
        if route.digest and (pending.digest_ms is None or pending.digest_ms > now_ms):
            self._outbox.remove([], {DIGEST: now_ms})  # the weeks count from now
        elif route.digest and (pending.digest_ms or 0) < last_weekly_time(route.digest, now) * 1000:
            refusals.append(self._send(digest_for(self._queries, route, self._address), [], {DIGEST: now_ms}))
        if refusal := next(filter(None, refusals), None):
            raise refusal
        if refusals or not pending.calls:
            self.report(None)
        return max(0.0, min(due.next_due - self._queries.clock(), _LOOK_EVERY_S))

    def _tell(self, calls: Sequence[Call], now_ms: int) -> DeliveryError | None:
        if len(calls) == 1:
            message = messages.about_alarm(calls[0], self._address)
        else:
            message = messages.about_storm(calls, self._address)
        to_repeat = {call.alarm["id"]: now_ms for call in calls if call.alarm["severity"] == "critical"}
        return self._send(message, [position for call in calls for position in call.positions], to_repeat)

    def _send(
        self, message: Message, positions: Sequence[int], subjects: Mapping[str, int]
    ) -> DeliveryError | None:
        """A refusal of this one message is returned and not raised, so that it holds up no other."""
        watchdog = threading.Timer(HUNG_S, self.report, [f"{self.name} hangs: the server answers too slowly"])
        watchdog.daemon = True
        watchdog.start()
        try:
            self._to.send(message)
        except DeliveryError as error:
            self.counters["notification_failures"] += 1
            if isinstance(error, UnreachableError):
                raise
            return error
        finally:
            watchdog.cancel()
        self.counters["notifications"] += 1
        self._unrecorded = positions, subjects
        self._record()
        return None

    def _record(self) -> None:
        """While the database cannot note that a message has gone, no other goes, nor that one again."""
        if self._unrecorded:
            self._outbox.remove(*self._unrecorded)
            self._unrecorded = None


def last_weekly_time(weekly: str, now: float) -> float:
    """When it was last that day and time, such as "Monday 07:00", in this computer's time zone."""
    weekday, hour, minute = weekly_time(weekly)
    local = datetime.fromtimestamp(now)
    moment = local.replace(hour=hour, minute=minute, second=0, microsecond=0)
    moment -= timedelta(days=(local.weekday() - weekday) % 7)
    return (moment if moment <= local else moment - timedelta(weeks=1)).timestamp()


def digest_for(queries: Queries, route: Route, address: str) -> Message:
    states = [state for state in queries.states() if covers(route, state.entry.asset)]
    return messages.digest(queries.site or "", states, queries.today(), address)
