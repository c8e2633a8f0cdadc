"""Stored readings, alarms and notices as CSV."""

import csv
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TextIO

from evinet.alarms import Alarm
from evinet.model import Model

ALARM_COLUMNS = ("site", "subject", *Alarm._fields)
NOTICE_COLUMNS = ("site", "node", "time", "kind", "text", "raw")
_KEY_COLUMNS = ("site", "asset", "node", "epoch", "number", "time", "dated")


def _cell(value: object) -> object:
    """Lists are joined, and text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if isinstance(value, list):
        value = "|".join(value)
    if isinstance(value, str) and value.lstrip()[:1] in ("=", "+", "-", "@"):
        return "'" + value
    return value


def write_csv(file: TextIO, columns: Iterable[str], records: Iterable[Mapping[str, Any]]) -> None:
    writer, columns = csv.writer(file), list(columns)
    writer.writerow(columns)
    writer.writerows([_cell(record[column]) for column in columns] for record in records)


def write_readings_csv(file: TextIO, models: Iterable[Model], readings: Iterable[Mapping[str, Any]]) -> None:
    """One row a reading, with a column for every feature and class of `models`. `diagnose` can read it."""
    models = list(models)
    features = list(dict.fromkeys(name for model in models for name in model.features))
    classes = list(dict.fromkeys(name for model in models for name in model.classes))

    def rows() -> Iterator[list[object]]:
        for reading in readings:
            yield [
                *map(reading.__getitem__, _KEY_COLUMNS),  # names cannot start a formula
                *map(reading["readings"].get, features),
                reading["reliability"],
                _cell(reading["diagnosis"]),
                _cell(reading["answer"]),
                *map(reading["probability"].get, classes),
            ]

    writer = csv.writer(file)
    judged = ["reliability", "diagnosis", "answer", *(f"P({name})" for name in classes)]
    writer.writerow([*_KEY_COLUMNS, *map(_cell, features), *judged])
    writer.writerows(rows())
