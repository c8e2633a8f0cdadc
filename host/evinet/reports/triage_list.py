"""The triage list for people: as rows of text, a printable page or a spreadsheet."""

from collections import Counter
from collections.abc import Sequence
from datetime import date
from pathlib import Path

from evinet.assets import NORMAL
from evinet.channels import channel, in_usual_order
from evinet.charts import Grid, Section
from evinet.diagnosis.wording import NOTHING, number, round_rate
from evinet.reports.export import write_rows
from evinet.reports.summary import condition_tally
from evinet.reports.triage import TriageEntry
from evinet.tables.cells import Cell

HEADER = ("Condition", "Asset", "Fault", "Gases that matter, in ppm", "Sampled", "Resample by")
_GASES_SHOWN = 3


def needs_attention(entry: TriageEntry) -> bool:
    return entry.condition_name != "normal"


def gases_text(entry: TriageEntry) -> str:
    """Such as `C2H4 48 (+46/yr), H2 70`."""
    parts = []
    for name in entry.gases[:_GASES_SHOWN]:
        rate = entry.rates.get(name)
        change = "" if rate is None else f" ({'+' * (rate > 0)}{number(round_rate(rate))}/yr)"
        parts.append(f"{channel(name).label} {number(entry.diagnosis['readings'].get(name))}{change}")
    return ", ".join(parts)


def fault_text(entry: TriageEntry) -> str:
    return "" if entry.condition <= NORMAL else entry.diagnosis["diagnosis"] or "no type"


def cells(entry: TriageEntry) -> list[str]:
    """An entry's row under `HEADER`."""
    return [
        entry.condition_name,
        entry.asset.display_name,
        fault_text(entry) or NOTHING,
        gases_text(entry) or NOTHING,
        entry.sampled.date().isoformat() if entry.sampled else NOTHING,
        f"{entry.resample_by or NOTHING}{' overdue' * entry.overdue}",
    ]


def tally(entries: Sequence[TriageEntry], as_of: date) -> str:
    counts = condition_tally(Counter(entry.condition_name for entry in entries)) or "none"
    overdue = sum(entry.overdue for entry in entries)
    partial = ' "normal?" lacks a gas.' * any(entry.condition_name == "normal?" for entry in entries)
    assets = f"{len(entries):,} asset{'s' * (len(entries) != 1)}"
    return f"{assets} on {as_of}: {counts}. Overdue for a sample: {overdue or 'none'}.{partial}"


def triage_sections(
    entries: Sequence[TriageEntry], as_of: date, warnings: Sequence[str] = (), sources: Sequence[str] = ()
) -> list[Section]:
    """A printable page. `warnings` can change a verdict, and come first. `sources` say what was read."""
    attention = [entry for entry in entries if needs_attention(entry)]
    reasons = [[entry.asset.display_name, entry.reason, entry.action] for entry in attention]
    normal = [[row[1], *row[4:]] for row in map(cells, (e for e in entries if not needs_attention(e)))]
    sections = [
        Section("Read this first", list(warnings)),
        Section("", [tally(entries, as_of)]),
        Section("Needing attention", [Grid(HEADER, list(map(cells, attention)))] if attention else []),
        Section("Why, and what to do", [Grid(["Asset", "Why", "What to do"], reasons)] if attention else []),
        Section("Normal", [Grid([HEADER[1], *HEADER[4:]], normal)] if normal else []),
        Section("How this was made", list(sources)),
    ]
    return [section for section in sections if section.blocks]


def write_triage_export(path: str | Path, entries: Sequence[TriageEntry]) -> None:
    """One row for each asset, as .csv or .xlsx."""
    measured = in_usual_order({name for entry in entries for name in entry.diagnosis["readings"]})
    changing = in_usual_order({name for entry in entries for name in entry.rates})
    columns: dict[str, Sequence[Cell | None]] = {
        "condition": [entry.condition_name for entry in entries],
        "asset": [entry.asset.display_name for entry in entries],
        "substation": [entry.asset.substation for entry in entries],
        "diagnosis": [entry.diagnosis["diagnosis"] for entry in entries],
        "urgency": [entry.diagnosis["urgency"] for entry in entries],
        "risk": [entry.diagnosis["risk"] for entry in entries],
        "findings": [" ".join(entry.diagnosis["findings"]) for entry in entries],
        "reason": [entry.reason for entry in entries],
        "action": [entry.action for entry in entries],
        "sampled": [entry.sampled and entry.sampled.date() for entry in entries],
        "resample_by": [entry.resample_by for entry in entries],
        "overdue": [entry.overdue for entry in entries],
    }
    results = list(columns.items())
    results += [(name, [entry.diagnosis["readings"].get(name) for entry in entries]) for name in measured]
    results += [(f"{name} per year", [entry.rates.get(name) for entry in entries]) for name in changing]
    filled = (["" if cell is None else cell for cell in column] for _, column in results)
    write_rows(path, "Triage", [heading for heading, _ in results], zip(*filled, strict=True), len(entries))
