"""The aggregator, with no network of its own: messages go in, and acknowledgements come out.

    verify -> number and date -> fuse -> alarm -> commit -> acknowledge

A batch is one transaction, so a reading, its diagnosis and its alarms are stored together or not at all.
"""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, Self

from sqlalchemy import Connection

from evinet.aggregator import upkeep
from evinet.aggregator.batch import Batch
from evinet.aggregator.clock import HostClock, Step
from evinet.aggregator.intake import Intake
from evinet.aggregator.processing import process
from evinet.aggregator.retention import Retention
from evinet.aggregator.reviewing import end_mutes, follow_register, take_acknowledgements
from evinet.aggregator.state import SiteState
from evinet.aggregator.telling import present_states
from evinet.diagnosis import RULES
from evinet.errors import EvinetError
from evinet.model import Model
from evinet.mqtt.client import Message
from evinet.site.folder import Site
from evinet.store import nodes
from evinet.store.database import SiteTakenError, Store, StoreError, Writer
from evinet.store.sites import update_site

log = logging.getLogger(__name__)

_RETRY_S = 1.0
_LONGEST_BACK_OFF_S = 480  # a node's longest wait between two attempts, and a little more
_RAW_AT_ONCE = 200


class _Held(NamedTuple):
    """The sole right to write the site, and what has been read under it."""

    writer: Writer
    state: SiteState


class Aggregator:
    """Serves one site. `model` becomes that of the assets that have none of their own.

    `clock` gives Unix seconds, and `steady` seconds from a clock that is never set; on simulated time there
    is none. `on_batch` hears of every commit. While the database fails, or another aggregator has the site,
    nothing is acknowledged and `problem` says why. Nodes' readings older than `retention_days` are deleted;
    by default none ever is.
    """

    def __init__(
        self,
        site: Site,
        store: Store,
        model: Model,
        clock: Callable[[], float] = time.time,
        rule: str = "micer",
        on_batch: Callable[[Batch], None] | None = None,
        retention_days: float | None = None,
        steady: Callable[[], float] | None = None,
    ) -> None:
        if rule not in RULES:
            raise EvinetError(f"the rule must be one of {', '.join(RULES)}; got {rule!r}")
        self.site, self.store, self.model, self.clock, self.rule = site, store, model, clock, rule
        self.listeners = [on_batch] if on_batch else []
        self.destinations: Sequence[str] | None = None  # of alarm events; None: as under the last aggregator
        self.counters: Counter[str] = Counter()
        self.problem: str | None = None
        self.standing_by = False
        self.shortest_interval_s = 0.0  # of the nodes in the latest batch; 0 if one has more to send at once
        self._retention = None if retention_days is None else Retention(retention_days)
        self._host_clock = HostClock(steady)
        self._database_id = site.enrol_in(store, site.database.id if store.lasts else None)
        site.set_default_model(model)
        self._held: _Held | None = None
        self._failed_at = self._excused_until = -float("inf")
        self._owing = False  # whether the latest batch went unanswered
        self._hopeless: set[int] = set()  # the raw messages that a fault of ours chokes on
        self._complained: dict[str, float] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Give up the site. Any later call takes it again, starting from what the database holds."""
        if self._held:
            self._held.writer.close()
        self._held = None

    @property
    def serving(self) -> bool:
        return self._held is not None

    def failing_on_gateways(self) -> list[str]:
        return upkeep.failing_on_gateways(self._held.state) if self._held else []

    def handle(self, messages: Sequence[Message]) -> list[Message]:
        """Take a batch of (topic, payload) and return the acknowledgements, once all is on disk."""
        return self._handle(messages, None) if messages else []

    def _handle(self, messages: Sequence[Message], failure: str | None) -> list[Message]:
        now = self.clock()
        self._owing = True
        if not (state := self._ready(now)):
            return []
        intake = self._intake(state, now)
        batches: list[Batch] = []
        try:
            intake.take(messages, failure)
            if intake.streams or intake.notices:
                with self._transaction() as (db, batches):
                    batches += [*process(db, state, intake), Batch(notices=intake.notices)]
        except StoreError as error:
            self._fail(error)
            return []
        except Exception as error:
            # A fault of ours. Find the message that sets it off, so that it blocks nobody, not even its node.
            self.close()
            self.counters["internal_errors"] += 1
            if len(messages) > 1:
                half = len(messages) // 2
                return self._handle(messages[:half], None) + self._handle(messages[half:], None)
            log.exception("could not process a message on %r", messages[0][0])
            return [] if failure else self._handle(messages, f"the aggregator failed on it ({error!r})")

        self._owing = False
        self.counters.update(intake.counts, messages=len(messages))
        self.shortest_interval_s = (intake.shortest_interval_ms or 0) / 1000
        for reason, example in intake.refusals.items():
            self._complain(reason, example, now)
        for notice in intake.notices:
            self._complain(f"{notice.node}/{notice.kind}", f"node {notice.node}: {notice.text}", now)
        if batches:
            self._recover()
        self._tell(batches)
        return intake.acknowledgements()

    def _intake(self, state: SiteState, now: float) -> Intake:
        return Intake(self.site.name, state.senders, state.catalogue.get, round(now * 1000))

    def tick(self, *, judge_silence: bool = True) -> None:
        """Do what no message brings about: take in what people did, find silent nodes, delete old readings.

        Call it about once a second, or on a simulated clock as often as these matter.
        """
        now = self.clock()
        now_ms = round(now * 1000)
        if not (state := self._ready(now)):
            return
        try:
            with self._transaction() as (db, batches):
                end_mutes(db, state, now_ms)
                batches.append(Batch(released=follow_register(db, state, now_ms)))
                take_acknowledgements(db, state)
                if judge_silence and now >= self._excused_until:
                    upkeep.find_silent_nodes(state, now)
                if self._retention:
                    deleted = self._retention.work(db, state, now_ms, self._host_clock.elapsed_s)
                    self.counters["readings_deleted"] += deleted
                if self.listeners:
                    batches += present_states(db, state, state.untold.values(), now_ms)
                state.untold.clear()
        except StoreError as error:
            self._fail(error)
            return
        self._tell(batches)

    def beat(self, status: str) -> None:
        """Record that this aggregator lives, with its `status` as JSON, for dashboards in other processes."""
        now = self.clock()
        if self._ready(now):
            try:
                with self._transaction() as (db, _):
                    update_site(db, self.site.name, heartbeat_ms=round(now * 1000), status=status)
            except StoreError as error:
                self._fail(error)
            else:
                if not self._owing:  # on a disk that is nearly full, this small write proves little
                    self._recover()

    def excuse_silence(self, outage_s: float) -> None:
        """After an outage of ours, call no node silent until it has had the time to try again."""
        self._excused_until = max(
            self._excused_until, self.clock() + min(_LONGEST_BACK_OFF_S, 5 + 2 * outage_s)
        )

    @contextmanager
    def _transaction(self) -> Iterator[tuple[Connection, list[Batch]]]:
        """Yields the connection, and a list of what to tell the listeners, which the alarm events join."""
        assert self._held
        writer, state = self._held
        batches: list[Batch] = []
        try:
            with writer.writing() as db:
                yield db, batches
                batches.append(Batch(events=state.recorder.write(db, len(state.assets))))
        except BaseException:
            self.close()  # what is held has run ahead of the database
            raise

    def _ready(self, now: float) -> SiteState | None:
        """The site's state, read from the database if it is not held, and up to date with the folder."""
        if not self._held and 0 <= now - self._failed_at < _RETRY_S:
            return None
        try:
            state = self._held.state if self._held else self._load(now)
            if step := self._host_clock.look(now):
                self._recover_from(step, state)
            if state.folder_revision != self.site.revision:
                self._follow_folder(state, now)
        except EvinetError as error:
            self._fail(error)
            return None
        if self.standing_by:
            self._recover()
        return self._held and self._held.state

    def _follow_folder(self, state: SiteState, now: float) -> None:
        with self._transaction() as (db, batches):
            state.follow_folder(db, round(now * 1000))
            follow_register(db, state, round(now * 1000))
            raw = [each for each in nodes.raw_notice_ids(db, self.site.name) if each not in self._hopeless]
        self._tell(batches)
        # A new model or asset may make sense of what was kept raw. It goes before any new message, so that
        # the alarm logic sees each node's readings in order.
        for start in range(0, len(raw), _RAW_AT_ONCE):
            ids, intake = raw[start : start + _RAW_AT_ONCE], self._intake(state, now)
            try:
                with self._transaction() as (db, batches):
                    batches += upkeep.take_raw(db, state, intake, ids)
            except StoreError:
                raise
            except Exception:
                log.exception("could not take in the messages that are kept raw")
                self._hopeless.update(ids)
                return self._follow_folder(self._load(now), now)
            self.counters.update(intake.counts)
            self._tell(batches)
        return None

    def _load(self, now: float) -> SiteState:
        state = SiteState(self.site, self.model, self.rule)
        self._held = _Held(self.store.writer(self.site.name), state)
        with self._transaction() as (db, batches):
            state.load(db, self._database_id, self.destinations)
        self.excuse_silence(max(0, now - state.last_alive) if state.last_alive else 0)
        if state.last_alive:
            self._host_clock.resume_from(state.last_alive)
        self._tell(batches)
        return state

    def _recover_from(self, step: Step, state: SiteState) -> None:
        with self._transaction() as (db, batches):
            notice = upkeep.follow_clock_step(db, state, step)
        log.warning("%s", notice.text)
        self.counters["clock_steps"] += 1
        self._excused_until = -float("inf")
        self.excuse_silence(0 if step.is_backward else step.shown - step.expected)
        self._tell([*batches, Batch(notices=[notice])])

    def _fail(self, error: EvinetError) -> None:
        self.close()
        self._failed_at = self.clock()
        self.standing_by = isinstance(error, SiteTakenError)
        self.counters["store_failures"] += not self.standing_by
        if str(error) != self.problem:
            outlook = (
                "standing by to take over" if self.standing_by else "nodes keep their readings meanwhile"
            )
            log.error("%s; acknowledging nothing, %s", error, outlook)
        self.problem = str(error)

    def _recover(self) -> None:
        if self.problem:
            log.warning("serving site %s again; the nodes will send what they have kept", self.site.name)
        self.problem, self.standing_by = None, False

    def _complain(self, kind: str, text: str, now: float) -> None:
        """Log, but each kind only once a minute, so that a flood of bad messages cannot fill the log."""
        if abs(now - self._complained.get(kind, -float("inf"))) >= 60:
            self._complained[kind] = now
            log.warning("%s", text)

    def _tell(self, batches: Sequence[Batch]) -> None:
        for batch in batches:
            self.counters["diagnoses"] += len(batch.rounds)
            self.counters["alarm_events"] += len(batch.events)
            self.counters["alarms_raised"] += sum(
                each.change in ("raised", "escalated") for each in batch.events
            )
            if batch.rounds or batch.events or batch.notices or batch.released:
                for listener in self.listeners:
                    listener(batch)
