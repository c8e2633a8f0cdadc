"""The node's logic, with no I/O of its own: clock, storage and randomness are given to it."""

import os
import sys

from . import const, wire
from .clock import MAX_ROUND_TRIP_MS, Clock
from .slots import Slots
from .spool import Spool

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from .kernel import Kernel
    from .settings import Settings
    from .storage import Folder
    from .update import Updater

_FIRST_RETRY_MS = const(2000)
_LAST_RETRY_MS = const(300000)
_SAFE_REPORT_MS = const(300000)
_TRIAL_INTERVAL_MS = const(30000)
_WRITE_BATCH = const(16)
_REWRITE_MS = const(60000)
_DAY_MS = const(86400000)


def jitter(wait_ms: int, urandom: "Callable[[int], bytes]") -> int:
    """Lengthen a wait by up to a half, so that a fleet does not retry in step."""
    return wait_ms + wait_ms * urandom(1)[0] // 512


class Node:
    """One boot of a node. With no kernel it is in safe mode: it takes no readings, but reports and updates.

    `slot` is the folder that the running files came from.
    """

    def __init__(
        self,
        settings: "Settings",
        key: bytes,
        storage: "Folder",
        kernel: "Kernel | None",
        ticks_ms: "Callable[[], int]",
        urandom: "Callable[[int], bytes]" = os.urandom,
        slot: str = ".",
    ) -> None:
        self.settings = settings
        self.kernel = kernel
        self.clock = Clock(ticks_ms)
        self.spool = Spool(storage, settings.spool_bytes, urandom)
        self.slots = Slots(storage, slot, settings.update_counter)
        self.updater: "Updater | None" = None
        # A trial must show that the release can load its updater, and so must safe mode, which relies on it.
        if self.slots.needs_updater or not kernel:
            self._load_updater()
        self.up_topic = wire.topic(settings.site, settings.asset, settings.node, wire.UP)
        self.down_topic = wire.topic(settings.site, settings.asset, settings.node, wire.DOWN)
        self.restart = False  # set when the node needs a restart, to start or to abandon an update
        self.batch = wire.MAX_READINGS  # readings to a report
        # Health, for whoever owns the hardware to fill in.
        self.free_heap = self.heap_size = self.largest_block = self.signal_dbm = self.reset_cause = 0
        self.sensor_errors = self.failing_sensors = 0
        self.flags = 0 if kernel else wire.SAFE_MODE
        self.channels = settings.channels(kernel.features) if kernel else ()

        self._signer = wire.Signer(key)
        self._urandom = urandom
        self._series = self._make_series(False)  # of the latest reading
        self._unwritten: "list[tuple[wire.Series, bytes]]" = []
        self._measured: "list[int]" = []  # for the last three readings, a bit for each channel
        self._sample_at = self._write_at = 0
        self._report_at = -1 if kernel else 0  # when to report even with no reading; -1: never
        self._cursor = self._sent = 0  # the next number to send, and the highest ever sent
        self._awaited = self._resend_at = 0
        self._greeting = self._greeted = False
        self._retry_ms = _FIRST_RETRY_MS

    def _load_updater(self) -> "Updater":
        if not self.updater:
            from .update import Updater

            self.updater = Updater(self.slots)
        return self.updater

    def _trial(self) -> "Updater | None":
        return self.updater if self.updater and self.updater.running_trial else None

    def _make_series(self, made_up: bool) -> wire.Series:
        kernel, trial, channels = self.kernel, self._trial(), self.channels
        model_id, n_values, n_masses = bytes(8), len(channels), 0
        if kernel:
            model_id, n_masses = kernel.model_id, len(kernel.masses)
            if trial and trial.previous_version == 1:  # after a rollback, that firmware must send these on
                channels, n_values = (), len(kernel.features)
                n_masses = wire.MADE_UP_TRIAL_WORDS if made_up else wire.TRIAL_WORDS
        settings = self.settings
        return wire.Series(
            model_id, settings.interval_ms, n_values, n_masses, settings.asset, channels, made_up
        )

    def sample(self, values: "Sequence[float]", saturated: int = 0, made_up: bool = False) -> None:
        """Make a reading from a value for each of `channels`, NaN where it was not measured.

        Bit i of `saturated` says that value i is the top of its sensor's range, and the truth is higher.
        """
        kernel, trial = self.kernel, self._trial()
        assert kernel
        now = self.clock.uptime_ms()
        measured = 0
        for i, value in enumerate(values):
            if value == value:
                measured |= 1 << i
        self._measured = self._measured[-2:] + [measured]
        for i in range(len(kernel.values)):
            kernel.values[i] = values[i]
        kernel.step()
        series = self._make_series(made_up)
        if series != self._series:  # otherwise the waiting readings share one object
            self._series = series
        saturated &= (1 << series.n_values) - 1
        when = (self.spool.boot, now, self.clock.time_ms(now))
        record = (0,) + when + (kernel.novelty, saturated, values[: series.n_values], kernel.masses)
        self._unwritten.append((self._series, wire.encode_record(series, record)))
        proving = trial and not trial.proof
        if proving or now >= self._write_at or len(self._unwritten) >= _WRITE_BATCH:
            self.flush()
        interval_ms = self.settings.interval_ms
        if trial and proving:
            if not self._unwritten:
                trial.prove(self.spool.next - 1, self._working(), self.channels)
            if not trial.proof:
                interval_ms = min(interval_ms, _TRIAL_INTERVAL_MS)
        # Keep to the schedule, unless this reading was off it.
        due = self._sample_at + interval_ms
        self._sample_at = due if now < due <= now + interval_ms else now + interval_ms

    def handover(self) -> dict:
        """What the next boot should know after a restart: see `take_over`."""
        now = self.clock.uptime_ms()
        return {
            "boot": self.spool.boot,
            "uptime_ms": now,
            "time_ms": self.clock.time_ms(now),
            "sample_wait_ms": self.sample_wait_ms(),
            "measured": self._measured,
        }

    def take_over(self, handover: dict, age_ms: int, was_offline: bool) -> None:
        """Carry on from the `handover` that the last boot left `age_ms` ago, so that readings stay dated.

        A node that restarted for being offline also keeps to its schedule. If it never learnt the time,
        it goes on with the same boot and uptime, from which the host will date its readings.
        """
        now, time_ms = self.clock.uptime_ms(), handover["time_ms"]
        if was_offline:
            self._measured = handover["measured"]  # so that an update need not wait for the next reading
            if not time_ms:
                self.spool.boot, now = handover["boot"], handover["uptime_ms"] + age_ms
            self._sample_at = now + min(handover["sample_wait_ms"] - age_ms, self.settings.interval_ms)
        self.clock.resume(now, time_ms + age_ms if time_ms else 0)

    def last_number(self) -> int:
        """The number that the latest reading has, or will have once it is written."""
        return self.spool.next - 1 + len(self._unwritten)

    def sample_wait_ms(self) -> int:
        """How long until the next reading is due."""
        return max(0, self._sample_at - self.clock.uptime_ms())

    def flush(self) -> None:
        """Write the readings that wait in RAM. They have no number, and are not sent, until then."""
        now = self.clock.uptime_ms()
        self._write_at = now + self.settings.write_gap_ms
        try:
            self.spool.append(self._unwritten)
            self.flags &= ~wire.SPOOL_FAILING
        except OSError:
            self.flags |= wire.SPOOL_FAILING
            self._report_at = now
            self._write_at += _REWRITE_MS
            while len(self._unwritten) > _WRITE_BATCH:
                del self._unwritten[0]
                self.spool.dropped += 1

    def _working(self) -> "list[str]":
        measured = 0
        for bits in self._measured:
            measured |= bits
        return [name for i, name in enumerate(self.channels) if measured >> i & 1]

    def tick(self) -> int:
        """Do what is due, link or no link, and return the uptime. `outgoing` calls this too."""
        now, updater = self.clock.uptime_ms(), self.updater
        if self._unwritten and now >= self._write_at:
            self.flush()
        if updater and updater.running_trial and now >= updater.trial_ms:
            self.restart = True
        # Before the first reading nobody knows which sensors work.
        elif updater and updater.complete() and (self._measured or not self.kernel):
            self.restart = updater.install(self._working())
            self._report_at = now
        return now

    def connected(self) -> None:
        """The link has come up: report at once.

        The host dates a boot by when its reports arrive, so one that was held up would make old readings look
        fresh. Readings therefore wait until the host has answered a report of this boot promptly.
        """
        self._greeting = not self._greeted
        self._awaited = self._cursor = 0
        self._retry_ms = _FIRST_RETRY_MS
        self._report_at = 0

    def outgoing(self) -> "bytes | None":
        """The payload to publish on `up_topic` now, if any. One report of readings is in flight at a time."""
        payload = self.outgoing_in(bytearray(wire.MAX_UP_BYTES))
        return bytes(payload) if payload else None

    def outgoing_in(self, buffer: bytearray) -> "memoryview | None":
        """As `outgoing`, but built in `buffer`, which a board allocates once.

        If that is too small for even one record, as with very long names, the report gets its own.
        """
        now, spool, slots = self.tick(), self.spool, self.slots
        if self._awaited and now >= self._resend_at:
            self._awaited = self._cursor = 0
            self._retry_ms = min(2 * self._retry_ms, _LAST_RETRY_MS)
        dropped, held = spool.dropped, self._awaited or self._greeting
        view = memoryview(buffer)
        start = spool.next if held else self._cursor
        first, count, filled = spool.read(start, self.batch, view[wire.SERIES_AT : -wire.TAG_BYTES])
        if not count:
            series = wire.encode_series(self._series)
            filled = filled or len(series)
            if wire.SERIES_AT + filled + wire.TAG_BYTES > len(buffer):
                return self.outgoing_in(bytearray(wire.MAX_UP_BYTES))
            view[wire.SERIES_AT : wire.SERIES_AT + filled] = series
        if count:
            self._cursor = first + count
            self._awaited = self._cursor - 1
            self._sent = max(self._sent, self._awaited)
            self._resend_at = now + jitter(self._retry_ms, self._urandom)
        elif not 0 <= self._report_at <= now and dropped == spool.dropped:
            return None
        self._report_at = -1 if self.kernel else now + min(self.settings.interval_ms, _SAFE_REPORT_MS)
        if self._greeting:
            self._report_at = now + jitter(self._retry_ms, self._urandom)
            self._retry_ms = min(2 * self._retry_ms, _LAST_RETRY_MS)
        envelope = (
            wire.VERSION,
            spool.epoch,
            spool.oldest,
            spool.next - 1,
            spool.dropped,
            first,
            count,
            spool.boot,
            now,
        )
        health = (
            self.flags,
            self.free_heap,
            self.signal_dbm,
            self.reset_cause,
            self.sensor_errors,
            self.failing_sensors,
            getattr(sys.implementation, "_mpy", 0) & 0xFFFF,
            slots.counter,
            slots.state,
            slots.offset,
            self.largest_block,
            self.heap_size,
        )
        view[: wire.SERIES_AT] = wire.encode_status(envelope, health)
        end = wire.SERIES_AT + filled
        view[end : end + wire.TAG_BYTES] = self._signer.tag(wire.UP, self.up_topic, view[:end])
        return view[: end + wire.TAG_BYTES]

    def wait_ms(self) -> int:
        """How long until `outgoing` has work, unless `sample` or `receive` is called first."""
        now = self.clock.uptime_ms()
        due = now + _DAY_MS
        if self._awaited:
            due = self._resend_at
        elif not self._greeting and max(self._cursor, self.spool.oldest) < self.spool.next:
            due = now
        if self._unwritten:
            due = min(due, self._write_at)
        if self._report_at >= 0:
            due = min(due, self._report_at)
        trial = self._trial()
        if trial and not self.restart:
            due = min(due, trial.trial_ms)
        return max(0, due - now)

    def receive(self, topic: str, payload: bytes) -> None:
        """Take a message from the broker. Whatever is not the host's, for this node, changes nothing."""
        if topic != self.down_topic:
            return
        try:
            body = self._signer.open(wire.DOWN, topic, memoryview(payload))  # a view, to save copies
            ack = wire.decode_ack(body)
            if ack:
                self._acknowledged(*ack)
            else:
                self._load_updater().receive(self._signer, body)
                self._report_at = 0
        except wire.WireError:
            pass

    def _acknowledged(self, epoch: int, number: int, boot: int, uptime_ms: int, time_ms: int) -> None:
        if epoch != self.spool.epoch:
            return
        if boot == self.spool.boot:
            self.clock.set(time_ms, uptime_ms)
            now = self.clock.uptime_ms()
            if 0 <= now - uptime_ms <= max(MAX_ROUND_TRIP_MS, self.settings.interval_ms // 2):
                if self._greeting:
                    self._retry_ms = _FIRST_RETRY_MS
                    if self.kernel and self._report_at > now:
                        self._report_at = -1
                self._greeting, self._greeted = False, True
        # After a restart the host may be ahead of what this boot has sent. Send on, but delete nothing yet.
        if number >= self._awaited > 0:
            self._awaited = 0
            self._retry_ms = _FIRST_RETRY_MS
        if number <= self._sent:
            self.spool.acknowledge(number)
            trial = self._trial()
            if trial and number >= trial.proof > 0:
                trial.keep()
                self._report_at = 0
