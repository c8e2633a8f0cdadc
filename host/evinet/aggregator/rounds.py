"""Which readings are fused with which.

Nodes that report together share a round. A late backlog is set among the readings of its own time, never
among newer ones.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from operator import itemgetter
from typing import NamedTuple

from evinet.aggregator.intake import Arrival
from evinet.assets import Asset
from evinet.fleet.judging import Round, Track
from evinet.readings import Reading, stale_after

StoredReadings = Callable[[int, int], list[Reading]]  # from a time to before another, in milliseconds


class NewRound(NamedTuple):
    """A round, and the new readings in it."""

    round: Round
    arrivals: list[Arrival]
    is_newest: bool  # no reading that the asset had before is later


class _Step(NamedTuple):
    reading: Reading
    arrival: Arrival | None  # None for a reading that was stored already


def place_arrivals(
    asset: Asset,
    arrivals: Mapping[str, Sequence[Arrival]],
    latest: Mapping[str, Reading],
    tracks: Mapping[str, Track],
    stored: StoredReadings,
) -> list[NewRound]:
    """The rounds that an asset's new readings make. `latest` has each node's last reading before these."""
    sequences = [[_Step(new.reading, new) for new in own] for own in arrivals.values()]
    times = [step.reading.time_ms for sequence in sequences for step in sequence]
    start = min(times)
    current = {node: held for node, held in latest.items() if held.time_ms <= start + held.interval_ms // 2}
    later = [held for node, held in latest.items() if node not in current]
    if later and len(latest.keys() | arrivals.keys()) > 1:
        interval = max(held.interval_ms for held in later)
        past = stored(start - round(stale_after(0, interval)), max(times) + interval // 2 + 1)
        sequences.insert(0, [_Step(reading, None) for reading in past if reading.source in latest])

    rounds = []
    newest = None
    for steps in _moments(_interleave(sequences)):
        new = [step.arrival for step in steps if step.arrival]
        readings = {step.reading.source: step.reading for step in steps}
        time_ms = max(reading.time_ms for reading in readings.values())
        if not steps[0].reading.dated:  # nothing else is known to be of its time
            rounds.append(NewRound(Round(asset, time_ms, readings, tracks, dated=False), new, False))
            continue
        current.update(readings)
        newest = len(rounds) if new else None
        if new:
            rounds.append(NewRound(Round(asset, time_ms, dict(sorted(current.items())), tracks), new, False))
    if newest is not None and all(held.time_ms <= rounds[newest].round.time_ms for held in later):
        rounds[newest] = rounds[newest]._replace(is_newest=True)
    return rounds


def _interleave(sequences: list[list[_Step]]) -> list[_Step]:
    """In order of time, but keep each node's own order, whatever its clock says."""
    if len(sequences) == 1:
        return sequences[0]
    keyed = []
    for sequence in sequences:
        highest = 0
        for step in sequence:
            if step.reading.dated:
                highest = max(highest, step.reading.time_ms)
            keyed.append((highest, step))
    return [step for _, step in sorted(keyed, key=itemgetter(0))]


def _moments(timeline: list[_Step]) -> Iterator[list[_Step]]:
    """Cut a timeline into runs of different nodes' readings that lie within half an interval of the first."""
    run: list[_Step] = []
    for step in timeline:
        if run and not _joins(step.reading, [member.reading for member in run]):
            yield run
            run = []
        run.append(step)
    yield run


def _joins(reading: Reading, run: list[Reading]) -> bool:
    apart = abs(reading.time_ms - run[0].time_ms)
    return reading.dated and all(
        member.dated and member.source != reading.source and apart <= member.interval_ms // 2
        for member in run
    )
