"""What an aggregator does between messages: finding silent nodes, and mending what went wrong earlier."""

from collections.abc import Sequence
from functools import partial
from math import inf

from sqlalchemy import Connection

from evinet.aggregator.batch import Batch
from evinet.aggregator.clock import Step
from evinet.aggregator.intake import Intake
from evinet.aggregator.processing import process
from evinet.aggregator.state import SiteState
from evinet.store import nodes, readings, schema
from evinet.store.nodes import Notice
from evinode import wire


def find_silent_nodes(state: SiteState, now: float) -> None:
    if now <= state.next_silence:
        return
    state.next_silence = inf
    for asset in state.assets.values():
        if asset.watch.due < now and (events := asset.watch.tick(now)):
            state.recorder.changed(asset, events)
            state.untold[asset.id] = asset
        state.next_silence = min(state.next_silence, asset.watch.due)


def failing_on_gateways(state: SiteState) -> list[str]:
    """The gateways' nodes that could not read a monitor or write their spool, when they were last heard."""
    failing = []
    for sender in state.senders.values():
        if sender.signer and sender.streams:
            health = max(sender.streams.values(), key=lambda stream: stream.heard_ms).health
            flags = health.get("flags", 0)
            if flags & wire.ON_GATEWAY and (health["failing_sensors"] or flags & wire.SPOOL_FAILING):
                failing.append(sender.name)
    return failing


def take_raw(db: Connection, state: SiteState, intake: Intake, notice_ids: Sequence[int]) -> list[Batch]:
    """Take in those of the messages that were kept raw that can now be interpreted."""
    for notice in nodes.notices_by_id(db, notice_ids):
        if intake.take_raw(notice, partial(readings.digests, db)):
            nodes.change_notice(db, notice.id, kind="recovered", text=f"now taken in: {notice.text}")
    return process(db, state, intake)


def follow_clock_step(db: Connection, state: SiteState, step: Step) -> Notice:
    """Make the times that say what is fresh fit the clock as it now is. Stored readings keep their own times.

    After a step forward the latest readings only look older than they are, which is safe.
    """
    now_ms, back_ms = round(step.shown * 1000), round((step.expected - step.shown) * 1000)

    def not_in_future(time_ms: int) -> int:
        return min(time_ms - back_ms, now_ms) if time_ms > now_ms else time_ms

    for stream in state.streams():
        stream.booted_ms -= back_ms
        stream.heard_ms = not_in_future(stream.heard_ms)
        stream.twin_ms = stream.twin_ms and not_in_future(stream.twin_ms)
        stream.latest = stream.latest and stream.latest._replace(time_ms=not_in_future(stream.latest.time_ms))
    nodes.write_streams(db, state.site.name, state.streams())
    for sender in state.senders.values():
        state.take_latest(sender)
    for asset in state.assets.values():
        asset.watch.clock_stepped(step.expected, step.shown)
        state.recorder.changed(asset)
    state.next_silence = 0
    notice = Notice(schema.random_id(), now_ms, "", "clock", f"{step}; readings keep the times that they had")
    nodes.add_notices(db, state.site.name, [notice])
    return notice
