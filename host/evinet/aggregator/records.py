"""From a report's records to readings: naming their values, and dating them."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from evinet.model import Model
from evinet.readings import Reading
from evinet.store.nodes import Stream
from evinet.store.readings import digest_of, split_values
from evinode import wire, wire_host

FindModel = Callable[[bytes], Model | None]

# How far a node's clock may gain between two acknowledgements: this long, or a twentieth of its interval.
_CLOCK_SLACK_MS = 300_000


class UnreadableError(Exception):
    """A signed report whose readings cannot be interpreted, for now. The message says why."""


class Decoded(NamedTuple):
    number: int
    digest: bytes
    reading: Reading
    impossible: Mapping[str, float]


def decode_report(
    report: wire_host.Report, stream: Stream, arrived_ms: int, find_model: FindModel
) -> list[Decoded]:
    series = report.series
    channels = _channels(series, find_model)
    size, decoded = wire.record_size(series), []
    for place, record in enumerate(wire_host.decode_records(series, report.records)):
        values, impossible = split_values(channels, record.values)
        time_ms = _time_ms(record, stream, series.interval_ms, arrived_ms)
        reading = Reading(
            source=stream.node,
            time_ms=time_ms or arrived_ms,
            values=values,
            interval_ms=series.interval_ms,
            dated=time_ms is not None,
            made_up=series.made_up,
            model_id=series.model_id,
            masses=b"" if impossible else record.masses,  # the node took the impossible value at its word
            novelty=record.novelty,
            saturated=_named_bits(channels, record.saturated),
        )
        digest = digest_of(report.records[place * size : (place + 1) * size])
        decoded.append(Decoded(record.number, digest, reading, impossible))
    return decoded


def _channels(series: wire.Series, find_model: FindModel) -> tuple[str, ...]:
    if not series.interval_ms:
        raise UnreadableError("their interval is zero")
    if series.channels:
        return series.channels
    # Version 1 records name no channels: they hold their model's features.
    if not (model := find_model(series.model_id)):
        raise UnreadableError(f"their model {series.model_id.hex()} is unknown")
    if series.n_values != len(model.features):
        raise UnreadableError("their shape does not match their model")
    return model.features


def _named_bits(names: tuple[str, ...], bits: int) -> tuple[str, ...]:
    return tuple(name for bit, name in enumerate(names) if bits >> bit & 1) if bits else ()


def _time_ms(record: wire_host.Record, stream: Stream, interval_ms: int, arrived_ms: int) -> int | None:
    """When a record was taken, or None if its clock was not set or is too far ahead to be believed."""
    time_ms = record.time_ms
    if not time_ms and record.boot == stream.progress.boot:
        time_ms = stream.booted_ms + record.uptime_ms
    is_credible = 0 < time_ms <= arrived_ms + max(_CLOCK_SLACK_MS, interval_ms // 20)
    return min(time_ms, arrived_ms) if is_credible else None
