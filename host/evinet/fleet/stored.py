"""Every stored reading, spelt out for an export."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from sqlalchemy import Row

from evinet.channels import CHANNELS, in_usual_order
from evinet.fleet.queries import Queries
from evinet.model import Model
from evinet.progress import counted
from evinet.readings import Reading
from evinet.store import outcomes
from evinet.store.assets import RegisterEntry
from evinet.store.nodes import epochs
from evinet.store.readings import all_rows, own_channels, reading_of


def _entries(queries: Queries, asset: str | None) -> list[RegisterEntry]:
    chosen = (entry for entry in queries.entries() if asset in (None, entry.asset.id))
    return sorted(chosen, key=lambda entry: (entry.site, entry.asset.id))


def stored_channels(queries: Queries, asset: str | None = None) -> list[str]:
    """The known channels, and every other that a model reads or a reading holds."""
    entries = _entries(queries, asset)
    features = {name for entry in entries for name in queries.model_of(entry).features}
    with queries.store.reading() as db:
        return in_usual_order(
            CHANNELS.keys() | features | own_channels(db, (each.row_id for each in entries))
        )


def stored_readings(
    queries: Queries, asset: str | None = None, start: float | None = None, end: float | None = None
) -> Iterator[dict[str, Any]]:
    """Each reading with the diagnosis that was made for it, by site, asset and time, as of one moment.

    "readings" holds the source's own values. "time" is when it came if it is not "dated".
    """
    entries = _entries(queries, asset)
    start_ms, end_ms = (None if time is None else round(time * 1000) for time in (start, end))
    with queries.store.reading() as db:
        queries.catalogue.refresh(db)
        epoch_of = epochs(db, queries.site)
        for entry in counted(entries, "Exporting"):
            for part in all_rows(db, entry.row_id, start_ms, end_ms):
                for _, rows in groupby(part, lambda row: (row.judged_by, row.model_id)):
                    yield from _spell_out(queries, entry, list(rows), epoch_of)


def _spell_out(
    queries: Queries, entry: RegisterEntry, rows: Sequence[Row[Any]], epoch_of: Mapping[int, int]
) -> Iterator[dict[str, Any]]:
    """For rows that one model made and one model judged."""
    first, readings = rows[0], list(map(reading_of, rows))
    judge = queries.catalogue[first.judged_by] if first.judged_by else queries.model_of(entry)
    probability = [[None] * len(judge.classes)] * len(rows)
    if first.judged_by:
        probability = outcomes.unpack_shares(len(judge.classes), [r.shares for r in rows])[
            "probability"
        ].tolist()
    times = np.datetime_as_string(np.array([r.time_ms for r in rows], "datetime64[ms]"), timezone="UTC")
    masses = _sent_masses(queries.catalogue.get(first.model_id), readings)
    not_measured = dict.fromkeys(judge.features)
    for place, (row, reading) in enumerate(zip(rows, readings, strict=True)):
        epoch = epoch_of.get(row.stream_id)
        yield {
            "site": entry.site,
            "asset": entry.asset.id,
            "node": row.source,
            "epoch": None if epoch is None else f"{epoch % 2**64:016x}",
            "number": row.number,
            "time": str(times[place]),
            "dated": row.dated,
            "display_name": entry.asset.display_name,
            "kind": row.kind,
            "sample": row.sample,
            "made_up": row.made_up,
            "replaced": row.replaced_by is not None,
            "readings": not_measured | dict(reading.values),
            "saturated": list(reading.saturated),
            "masses": masses[place],
            "reliability": row.reliability,
            "condition": row.condition,
            "urgency": row.urgency,
            "risk": row.risk,
            "diagnosis": row.diagnosis,
            "answer": row.answer.split("|") if row.answer else [],
            "probability": dict(zip(judge.classes, probability[place], strict=True)),
        }


def _sent_masses(model: Model | None, readings: Sequence[Reading]) -> list[dict[str, float] | None]:
    """Each node's mass function by named sets, as it was sent. None where it sent none that can be read."""
    found: list[dict[str, float] | None] = [None] * len(readings)
    sent = [at for at, each in enumerate(readings) if model and len(each.masses) == 2 * model.mass_words]
    if model and sent:
        words = np.frombuffer(b"".join(readings[at].masses for at in sent), "<u2").reshape(len(sent), -1)
        for at, masses in zip(
            sent, model.named_masses(model.decode(words, np.zeros(len(sent)))), strict=True
        ):
            found[at] = masses
    return found
