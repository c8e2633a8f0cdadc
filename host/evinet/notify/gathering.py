"""When each alarm is told, and which go together. Times are Unix seconds."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import inf
from typing import NamedTuple

from evinet.notify.messages import Call


class Patience(NamedTuple):
    quiet_s: float  # an alarm waits until no news has come for this long,
    longest_s: float  # but no longer than this in all
    storm: int  # this many go in one message


# An arc is often escalated, or given its diagnosis, by the very next reading.
FOR_ASSETS = Patience(quiet_s=2, longest_s=4, storm=4)
# Nodes that share a supply or a network fail together, and each shows it at its own next reading.
FOR_NODES = Patience(quiet_s=30, longest_s=300, storm=2)
_LONGEST_WAIT_FOR_LATE_NODES_S = 3600


class LateNode(NamedTuple):
    """A node that has missed a reading, and will be called silent at `silent_at` unless it reports."""

    substation: str
    silent_at: float
    interval_s: float


class Plan(NamedTuple):
    messages: list[list[Call]]  # to send now, the most urgent first
    next_due: float  # when to plan again


def plan(calls: Sequence[Call], seen: Mapping[int, float], late: Sequence[LateNode], now: float) -> Plan:
    """`seen` says when each letter was first seen, by its position.

    Assets, nodes, reminders and made-up alarms never share a message, so that an arc cannot hide among them.
    """
    groups = defaultdict(list)
    for call in calls:
        groups[call.made_up, bool(call.alarm["node"]), not call.positions].append(call)
    messages, next_due = [], inf
    for (_, on_nodes, are_reminders), group in sorted(groups.items()):
        patience = FOR_NODES if on_nodes else FOR_ASSETS
        due = [now] * len(group) if are_reminders else _due_times(group, patience, seen, late)
        ready = [call for call, time in zip(group, due, strict=True) if time <= now]
        if ready and not on_nodes and len(group) >= patience.storm:
            ready = group
        else:
            next_due = min([next_due, *(time for time in due if time > now)])
        ready.sort(key=lambda call: call.alarm["severity"] != "critical")
        messages += [ready] if len(ready) >= patience.storm else [[call] for call in ready]
    return Plan(messages, next_due)


def _due_times(
    group: Sequence[Call], patience: Patience, seen: Mapping[int, float], late: Sequence[LateNode]
) -> list[float]:
    quiet_at = max(seen[position] for call in group for position in call.positions) + patience.quiet_s
    firsts = [seen[call.positions[0]] for call in group]
    if patience is FOR_ASSETS:
        return [min(quiet_at, first + patience.longest_s) for first in firsts]
    due = min(quiet_at, min(firsts) + patience.longest_s)
    silent_since: dict[str, float] = {}  # by substation
    for call, first in zip(group, firsts, strict=True):
        if call.alarm["kind"] == "silent":
            silent_since[call.asset.substation] = min(first, silent_since.get(call.asset.substation, inf))
    # When a substation goes dark, its nodes fall silent over one interval. Wait for those that are about to.
    held_until: dict[str, float] = defaultdict(float)
    for node in late:
        since = silent_since.get(node.substation, -inf)
        if node.silent_at <= since + min(node.interval_s, _LONGEST_WAIT_FOR_LATE_NODES_S):
            held_until[node.substation] = max(held_until[node.substation], node.silent_at + patience.quiet_s)
    return [
        max(due, held_until[call.asset.substation]) if call.alarm["kind"] == "silent" else due
        for call in group
    ]
