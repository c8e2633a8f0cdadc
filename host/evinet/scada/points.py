"""Which register holds what. A control room is configured from this, so no point may ever move.

No code is zero, and unknown is the highest, so that a rule such as "3 or more" catches it.
"""

import struct
from collections.abc import Iterable, Iterator, Mapping
from math import nan
from typing import Literal, NamedTuple

from evinet.assets import NORMAL
from evinet.channels import channel
from evinet.fleet.states import AssetState
from evinet.store.assets import RegisterEntry

FORMAT = 1
BLOCK = 50  # registers; the site has the first block of each unit, and each asset has one
ASSETS_A_UNIT = 1000
REGISTERS = BLOCK * (ASSETS_A_UNIT + 1)
UNKNOWN = 9

_FAULTS = {"PD": 2, "D1": 3, "D2": 4, "T1": 5, "T2": 6, "T3": 7}
_NO_FAULT, _OTHER_FAULT = 1, 8
_ALARMS = {None: 1, "warning": 2, "critical": 3}
_CHANNELS = (
    "h2",
    "ch4",
    "c2h6",
    "c2h4",
    "c2h2",
    "co",
    "co2",
    "o2",
    "n2",
    "moisture",
    "oil_temperature",
    "load",
)
_FORMATS = {"uint16": ">H", "uint32": ">I", "float32": ">f"}  # the high word comes first
_LARGEST = {"uint16": 0xFFFF, "uint32": 0xFFFF_FFFF, "float32": 3.4e38}


class Point(NamedTuple):
    offset: int
    name: str
    type: Literal["uint16", "uint32", "float32"]
    unknown: float  # what it reads when nothing is known
    meaning: str


def _code(offset: int, name: str, meaning: str) -> Point:
    return Point(offset, name, "uint16", UNKNOWN, f"{meaning}, {UNKNOWN} unknown")


def _measurement(offset: int, name: str) -> Point:
    known = channel(name)
    return Point(
        offset, name, "float32", nan, known.title + f" in {known.unit}" * bool(known.unit) + ", or NaN"
    )


SITE_POINTS = (
    Point(0, "valid", "uint16", 0, "1 while evinet is watching, otherwise 0"),
    Point(1, "heartbeat", "uint16", 0, "counts seconds, and stands still while valid is 0"),
    Point(2, "format", "uint16", FORMAT, f"of this list: {FORMAT}"),
    Point(3, "assets", "uint16", 0xFFFF, "the highest asset number"),
    Point(4, "word_order", "uint32", 1234567890, "reads 1234567890 if the word order is right"),
)
ASSET_POINTS = (
    Point(0, "valid", "uint16", 0, "1 if the condition rests on sound evidence, otherwise 0"),
    _code(1, "condition", "1 normal, 2 watch, 3 investigate, 4 act"),
    _code(2, "alarm", "1 none, 2 warning, 3 critical"),
    _code(3, "fault", "1 none, " + "".join(f"{code} {name}, " for name, code in _FAULTS.items()) + "8 other"),
    _code(4, "node_alarm", "of its monitors: 1 none, 2 warning, 3 critical"),
    _code(5, "overdue", "for a sample: 1 no, 2 yes"),
    _code(6, "incomplete", "normal, but a gas was not measured: 1 no, 2 yes"),
    _code(7, "made_up", "by a rehearsal or a demo sensor: 1 no, 2 yes"),
    _code(8, "muted", "1 no, 2 yes"),
    Point(10, "age", "uint32", 0xFFFF_FFFF, "of the evidence in seconds, or 4294967295"),
    Point(12, "risk", "float32", nan, "the probability of a fault from 0 to 1, or NaN"),
    *(_measurement(14 + 2 * place, name) for place, name in enumerate(_CHANNELS)),
)


def place_of(number: int) -> tuple[int, int]:
    """The unit and the first address of the asset with this number."""
    unit, place = divmod(number - 1, ASSETS_A_UNIT)
    return unit + 1, BLOCK * (place + 1)


def pack(points: Iterable[Point], values: Mapping[str, float | None]) -> bytes:
    """One block. A point that has no value is unknown, and a spare register reads 65535."""
    block = bytearray(b"\xff\xff" * BLOCK)
    for point in points:
        value, top = values.get(point.name), _LARGEST[point.type]
        value = point.unknown if value is None or abs(value) > top else value
        struct.pack_into(_FORMATS[point.type], block, 2 * point.offset, value)
    return bytes(block)


def asset_values(state: AssetState) -> dict[str, float | None]:
    """An open alarm shows even after the evidence has gone stale. "No alarm" does not."""
    line, summary = state.line, state.summary
    node_alarms = [_ALARMS[alarm.severity] for alarm in state.alarms if alarm.subject == "node"]
    values: dict[str, float | None] = {
        "alarm": _ALARMS[summary.severity] if summary.severity or summary.condition else None,
        "node_alarm": max(node_alarms, default=_ALARMS[None]),
        "made_up": 1 + summary.made_up,
        "muted": 1 + bool(summary.muted_until),
        "age": max(0, round(state.now_ms / 1000 - line.sampled.timestamp())) if line.sampled else None,
    }
    if summary.condition is None:
        return values
    fault = _NO_FAULT if line.condition == NORMAL else _FAULTS.get(summary.diagnosis or "", _OTHER_FAULT)
    return values | {
        **{name: line.diagnosis["readings"].get(name) for name in _CHANNELS},
        "valid": 1,
        "condition": 1 + line.condition,
        "fault": fault,
        "overdue": 1 + summary.overdue,
        "incomplete": 1 + (line.condition_name == "normal?"),
        "risk": summary.risk,
    }


class Row(NamedTuple):
    """One line of the point list."""

    asset: str
    substation: str
    point: str
    unit: int
    address: int  # from zero, as it is sent
    reference: int  # of the holding register, from 400001
    type: str
    meaning: str


def point_list(entries: Iterable[RegisterEntry]) -> Iterator[Row]:
    """The site's points, then those of each asset in service."""
    blocks: list[tuple[str, str, int, int, Iterable[Point]]] = [("", "", 1, 0, SITE_POINTS)]
    for entry in entries:
        if entry.in_service:
            blocks.append(
                (entry.asset.display_name, entry.asset.substation, *place_of(entry.number), ASSET_POINTS)
            )
    for asset, substation, unit, start, points in blocks:
        for point in points:
            address = start + point.offset
            yield Row(
                asset, substation, point.name, unit, address, 400001 + address, point.type, point.meaning
            )
