"""The aggregator, with no network of its own: messages go in, and acknowledgements come out.

    verify -> number and date -> fuse -> alarm -> commit -> acknowledge

A batch is one transaction, so a reading, its diagnosis and its alarms are stored together or not at all.
"""

import gc
import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

from sqlalchemy import Connection, bindparam, select, update

from evinet.aggregator.intake import Intake, Message, Notice
from evinet.aggregator.state import SiteState
from evinet.aggregator.watching import AlarmChanges
from evinet.alarms import Event
from evinet.diagnosis import RULES, Diagnoses
from evinet.errors import EvinetError
from evinet.fleet.rounds import Rounds, fuse
from evinet.model import Model
from evinet.site.folder import Site
from evinet.store import schema
from evinet.store.database import SiteTakenError, Store, StoreError, Writer

log = logging.getLogger(__name__)

_RETRY_S = 1.0
_LONGEST_BACK_OFF_S = 480  # a node's longest wait between two attempts, and a little more
_PRUNE_EVERY_S = 3600
_REQUESTS = select(schema.acknowledgements).where(schema.acknowledgements.c.site_id == bindparam("site"))


@contextmanager
def collector_paused() -> Iterator[None]:
    """A batch makes thousands of tuples and no cycles. Collecting among them costs a tenth of its time."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


@dataclass(frozen=True)
class Batch:
    """What one commit has added. Row i of `diagnoses` is `assets[i]` at `times[i]`, from `nodes[i]`."""

    assets: list[str]
    times: list[float]  # Unix seconds
    nodes: list[list[str]]  # the names along the diagnoses' axis of nodes, which may be longer
    diagnoses: Diagnoses | None  # None if there is no row
    current: list[int]  # the rows that tell an asset's present state: not a backlog's, nor an undated one
    undated: set[int]  # the rows of readings that could not be dated, whose time is that of their arrival
    events: list[Event]
    notices: list[Notice]


class Aggregator:
    """Serves one site. `clock` gives Unix seconds, and `on_batch` hears of every commit.

    While the database fails, or another aggregator has the site, nothing is acknowledged and `problem` says
    why. Readings older than `retention_days` are deleted; by default none ever is.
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
    ) -> None:
        if rule not in RULES:
            raise EvinetError(f"the rule must be one of {', '.join(RULES)}; got {rule!r}")
        if retention_days is not None and not 1 <= retention_days <= 365_000:
            raise EvinetError(f"the retention time must be 1 to 365,000 days; got {retention_days}")
        self.site, self.store, self.model, self.clock, self.rule = site, store, model, clock, rule
        self.listeners = [on_batch] if on_batch else []
        self.channels: Sequence[str] = ()  # the outboxes that get each alarm event
        self.counters: Counter[str] = Counter()
        self.problem: str | None = None
        self.standing_by = False
        self._retention_days = retention_days
        self._database_id = store.enrol(site, site.database[0] if store.lasts else None)
        site.add_model(model)
        self._held: tuple[Writer, SiteState] | None = None
        self._tried = self._quiet_until = self._prune_at = -float("inf")
        self._owing = False  # whether the latest batch went unanswered
        self._unpruned: list[str] = []
        self._complained: dict[str, float] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Give up the site. Any later call takes it again, starting from what the database holds."""
        if self._held:
            self._held[0].close()
        self._held = None

    @property
    def serving(self) -> bool:
        return self._held is not None

    def handle(self, messages: Sequence[Message]) -> list[Message]:
        """Take a batch of (topic, payload) and return the acknowledgements, once all is on disk."""
        with collector_paused():
            return self._handle(messages, None) if messages else []

    def _handle(self, messages: Sequence[Message], failure: str | None) -> list[Message]:
        now = self.clock()
        self._owing = True
        if not (state := self._ready(now)):
            return []
        intake = Intake(self.site.name, state.senders, state.decoder, round(now * 1000))
        try:
            intake.take(messages, failure)
            if intake.streams or intake.notices:
                with self._transaction() as (db, changes):
                    rounds, fused = state.judge(db, intake, changes)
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
        for reason, example in intake.refusals.items():
            self._complain(reason, example, now)
        if not (intake.streams or intake.notices):
            return []
        self._recover()
        self.counters["readings"] += len(rounds.new) // 3
        for notice in intake.notices:
            self._complain(f"{notice.node}/{notice.kind}", f"node {notice.node}: {notice.text}", now)
        current = rounds.current(intake.now_ms) if self.listeners else []
        self._tell(rounds, fused.diagnoses if fused else None, current, changes.events, intake.notices)
        return intake.acknowledgements()

    def tick(self) -> list[Message]:
        """Do what no message brings about: silent nodes, operators' acknowledgements, and retention.

        Call it about once a second, or on a simulated clock as often as these matter. It sends nothing.
        """
        now = self.clock()
        if not (state := self._ready(now)):
            return []
        rounds, changed, state.deserted = Rounds(), state.deserted, {}
        try:
            with self._transaction() as (db, changes):
                requests = db.execute(_REQUESTS, {"site": state.site_id}).all()
                changes.take_acknowledgements(db, requests, state.assets)
                for asset in state.assets.values() if now >= self._quiet_until else ():
                    if asset.watch.due < now and (events := asset.watch.tick(now)):
                        changes.add(asset, events)
                        changed[asset.name] = asset
                self._prune(db, state, changes, now)
        except StoreError as error:
            self._fail(error)
            return []
        for asset in changed.values():
            rounds.add_state(asset.name, round(now * 1000), asset.latest, asset.watch.health)
        if changed or changes.events:
            diagnoses = fuse(rounds, state.decoder, self.rule).diagnoses if rounds.assets else None
            self._tell(rounds, diagnoses, list(range(len(rounds.assets))), changes.events, [])
        return []

    def beat(self, status: str) -> None:
        """Record that this aggregator lives, with its `status` as JSON, for dashboards in other processes."""
        now = self.clock()
        if state := self._ready(now):
            row = update(schema.sites).where(schema.sites.c.id == state.site_id)
            try:
                with self._transaction() as (db, _):
                    db.execute(row.values(heartbeat_ms=round(now * 1000), status=status))
            except StoreError as error:
                self._fail(error)
            else:
                if not self._owing:  # on a disk that is nearly full, this small write proves little
                    self._recover()

    def excuse_silence(self, outage_s: float) -> None:
        """After an outage of ours, call no node silent until it has had the time to try again."""
        self._quiet_until = self.clock() + min(_LONGEST_BACK_OFF_S, 5 + 2 * outage_s)

    @contextmanager
    def _transaction(self) -> Iterator[tuple[Connection, AlarmChanges]]:
        assert self._held
        (writer, state), changes = self._held, AlarmChanges()
        try:
            with writer.writing() as db:
                yield db, changes
                if changes.unsaved:
                    changes.write(
                        self.store, db, self.site.name, self.model.id, self.channels, state.next_event
                    )
                    state.next_event += len(changes.events)
        except BaseException:
            self.close()  # what is held has run ahead of the database
            raise

    def _ready(self, now: float) -> SiteState | None:
        """The site's state, read from the database if it is not held, and up to date with the folder."""
        try:
            if self._held and self._held[1].revision == self.site.revision:
                return self._held[1]
            loading = not self._held
            if loading:
                if 0 <= now - self._tried < _RETRY_S:
                    return None
                self._held = (
                    self.store.writer(self.site.name),
                    SiteState(self.site, self.store, self.model, self.rule),
                )
            assert self._held
            state = self._held[1]
            with self._transaction() as (db, changes):
                if loading:
                    last_alive = state.load(db, changes, self._database_id)
                    self.excuse_silence(max(0, now - last_alive) if last_alive else 0)
                state.follow_site(db, changes, round(now * 1000))
        except EvinetError as error:
            self._fail(error)
            return None
        if self.standing_by:
            self._recover()
        if changes.events:
            self._tell(Rounds(), None, [], changes.events, [])
        return state

    def _fail(self, error: EvinetError) -> None:
        self.close()
        self._tried = self.clock()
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

    def _prune(self, db: Connection, state: SiteState, changes: AlarmChanges, now: float) -> None:
        """Delete old readings, of a few assets at a time so that no batch has to wait long."""
        if self._retention_days is None:
            return
        if not self._unpruned and now >= self._prune_at:
            self._unpruned, self._prune_at = list(state.assets), now + _PRUNE_EVERY_S
        horizon_ms = round((now - self._retention_days * 86400) * 1000)
        deleted = looked = 0
        while self._unpruned and deleted < 20_000 and looked < 100:
            asset, looked = state.assets[self._unpruned.pop()], looked + 1
            if count := state.shelf.delete_before(db, asset.id, horizon_ms):
                deleted += count
                changes.add(asset, ())  # a restart could no longer replay them
        self.counters["readings_deleted"] += deleted

    def _tell(
        self,
        rounds: Rounds,
        diagnoses: Diagnoses | None,
        current: list[int],
        events: list[Event],
        notices: list[Notice],
    ) -> None:
        self.counters["diagnoses"] += len(rounds.assets)
        self.counters["alarm_events"] += len(events)
        if self.listeners and (rounds.assets or events or notices):
            times = [time_ms / 1000 for time_ms in rounds.times_ms]
            batch = Batch(
                rounds.assets, times, rounds.nodes, diagnoses, current, rounds.undated, events, notices
            )
            for listener in self.listeners:
                listener(batch)
