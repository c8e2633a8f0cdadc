"""Stored readings, alarms and notices as CSV."""

import csv
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from typing import Any, TextIO

from evinet.alarms import Alarm
from evinet.spreadsheets import defuse_formula

ALARM_COLUMNS = ("site", "subject", *(field.name for field in fields(Alarm)), "asset_name", "notes")
NOTICE_COLUMNS = ("site", "node", "time", "kind", "text", "raw")
_KEY_COLUMNS = ("site", "asset", "node", "epoch", "number", "time", "dated")
_JUDGED_COLUMNS = ("reliability", "diagnosis", "answer")
_LATER_COLUMNS = (
    *("condition", "urgency", "risk", "masses", "saturated"),
    *("display_name", "kind", "sample", "made_up", "replaced"),
)


def _cell(value: object) -> object:
    """Lists of text are joined, and anything else with parts becomes JSON."""
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        value = "|".join(value)
    elif isinstance(value, (list, dict)):
        value = json.dumps(value, ensure_ascii=False)
    return defuse_formula(value) if isinstance(value, str) else value


def write_csv(file: TextIO, columns: Sequence[str], records: Iterable[Mapping[str, Any]]) -> None:
    writer = csv.writer(file)
    writer.writerow(columns)
    for record in records:
        cells = {**record, "notes": "\n".join(map(_note_line, record.get("notes", ())))}
        writer.writerow([_cell(cells.get(column)) for column in columns])


def _note_line(note: Mapping[str, str]) -> str:
    return f"{note['time']} {note['by']}".rstrip() + f": {note['text']}"


def write_readings_csv(
    file: TextIO, channels: Sequence[str], classes: Sequence[str], readings: Iterable[Mapping[str, Any]]
) -> None:
    """One row a reading, with a column for each channel and class. `evinet diagnose` can read it."""
    writer = csv.writer(file)
    shares = [f"P({name})" for name in classes]
    writer.writerow([*_KEY_COLUMNS, *map(_cell, channels), *_JUDGED_COLUMNS, *shares, *_LATER_COLUMNS])
    writer.writerows(
        [
            *(_cell(reading[name]) for name in _KEY_COLUMNS),
            *map(reading["readings"].get, channels),
            *(_cell(reading[name]) for name in _JUDGED_COLUMNS),
            *map(reading["probability"].get, classes),
            *(_cell(reading[name]) for name in _LATER_COLUMNS),
        ]
        for reading in readings
    )
