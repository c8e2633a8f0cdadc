"""The printable report of a table. Whatever its size, the numbers of rows, points and figures are bounded."""

from datetime import date, datetime
from pathlib import Path
from typing import cast

import numpy as np

from evinet.assets import NORMAL, UNKNOWN
from evinet.charts import (
    Block,
    Grid,
    Section,
    belief_bars_figure,
    belief_figure,
    pentagon_figure,
    trend_figure,
    triangle_figure,
    write_page,
)
from evinet.gas import GASES, METHOD_TITLES, ZONE_DESCRIPTIONS, is_transformer
from evinet.gas.advice import why_the_model_does_not_apply
from evinet.gas.limits import pick
from evinet.reports import triage_list
from evinet.reports.judged import JudgedTable
from evinet.reports.samples import Rows, groups
from evinet.reports.summary import condition_names, diagnosis_names, legend, shows_zones
from evinet.reports.triage import triage_samples
from evinet.tables import Table

MAX_RANKED = 200
MAX_COMPARED = 30
MAX_EXPLAINED = 6
MAX_TRENDS = 6
MAX_PLOTTED = 2000
_MAX_PROBLEMS = 50


def write_report(path: str | Path, judged: JudgedTable) -> None:
    write_page(path, f"Diagnosis of {judged.table.name}", report_sections(judged))


def report_sections(judged: JudgedTable) -> list[Section]:
    lead = [
        Section("Read this first", list(warnings_of(judged.table))),
        Section("Latest condition", _latest(judged)),
    ]
    return [section for section in lead if section.blocks] + detail_sections(judged)


def detail_sections(judged: JudgedTable) -> list[Section]:
    """All that follows the warnings and the triage list."""
    ranking, overview = judged.ranking(), judged.samples.overview
    raised = ranking[overview.condition[ranking] > NORMAL]
    typed = raised[overview.diagnosis[raised] >= 0]
    sections = [
        Section(
            "Samples by urgency",
            [*legend(judged.model, judged.samples.tally), *_listed(judged, ranking)],
        ),
        Section("Rows without a diagnosis", _undiagnosed(judged)),
        Section("Fault types", _types(judged, typed)),
        Section("Duval's triangle and pentagon", _duval(judged, typed)),
        Section("Trends", _trends(judged)),
        *(
            _explained(judged, row)
            for row in _worth_explaining(judged, raised if len(raised) else ranking[:1])
        ),
        Section("How this was made", _provenance(judged)),
    ]
    return [section for section in sections if section.blocks]


def warnings_of(table: Table) -> list[str]:
    """What the reader left unread or in doubt, where that can change a verdict."""
    said = [note.text for note in table.notes if note.serious]
    if count := int(table.bad.sum()):
        said.append(f"{count:,} row{'s' * (count != 1)} could not be read in full")
    return [f"{text[:1].upper()}{text[1:]}." for text in said]


def _listed(judged: JudgedTable, rows: Rows, most: int = MAX_RANKED) -> list[Block]:
    if not len(rows):
        return []
    cut = [f"The first {most} of {len(rows):,}. An export holds every row."] if len(rows) > most else []
    return [*cut, Grid(*judged.summary(rows[:most]))]


def _undiagnosed(judged: JudgedTable) -> list[Block]:
    """Of many, only the rows with a bad cell are listed, so that a monitor's blank rows cannot crowd them
    out."""
    rows = np.flatnonzero(judged.samples.overview.condition == UNKNOWN)
    if not len(rows):
        return []
    bad = judged.table.bad[rows]
    text = (
        f"{bad.sum():,} could not be read, and {(~bad).sum():,} hold no measurement. None counts as healthy."
    )
    return [text, *_listed(judged, rows[bad] if len(rows) > _MAX_PROBLEMS else rows, _MAX_PROBLEMS)]


def _latest(judged: JudgedTable) -> list[Block]:
    """The triage list. It needs a column of assets, for otherwise the rows may be of any number of them."""
    if judged.table.assets is None or judged.table.times is None:
        return []
    entries = triage_samples(judged.samples, [judged.table], date.today())
    cut = [f"The first {MAX_RANKED} of {len(entries):,} assets."] if len(entries) > MAX_RANKED else []
    rows = [[*triage_list.cells(entry), entry.reason] for entry in entries[:MAX_RANKED]]
    return [*cut, Grid([*triage_list.HEADER, "Why"], rows)]


def _trends(judged: JudgedTable) -> list[Block]:
    """The histories of the assets that have been most urgent."""
    table, samples = judged.table, judged.samples
    urgency, moments = samples.overview.urgency, cast(list[datetime], table.times)
    series = samples.series if table.assets else np.zeros(len(table), np.intp)
    histories = groups(np.where(np.isnan(samples.times + urgency), -1, series))
    long = sorted((rows for rows in histories if len(rows) > 1), key=lambda rows: -urgency[rows].max())
    blocks: list[Block] = []
    for unordered in long[:MAX_TRENDS]:
        rows = unordered[np.argsort(samples.times[unordered], kind="stable")]
        title = table.assets[rows[0]] if table.assets else ""
        blocks.append(
            trend_figure([moments[row] for row in rows], samples.values[rows], table.features, title)
        )
    if len(long) > MAX_TRENDS:
        blocks.insert(0, f"The {MAX_TRENDS} most urgent assets, of {len(long):,} with a history.")
    if blocks and not table.assets:
        blocks.insert(0, "No column names the asset, so all rows are drawn as one history.")
    return blocks


def _names(judged: JudgedTable, rows: Rows) -> list[str]:
    columns = [cells for _, cells in judged.keys(rows)]
    return ["Row " + ", ".join(filter(None, cells)) for cells in zip(*columns, strict=True)]


def _duval(judged: JudgedTable, rows: Rows) -> list[Block]:
    if not is_transformer(judged.model.features):
        return []
    text = (
        "A marker shows evinet's diagnosis, and the zone under it shows Duval's. Normal samples are left out."
    )
    if len(rows) > MAX_PLOTTED:
        spread = np.linspace(MAX_RANKED, len(rows) - 1, MAX_PLOTTED - MAX_RANKED).astype(int)
        rows = rows[np.r_[:MAX_RANKED, spread]]
        text += f" Drawn are {len(rows):,}: the {MAX_RANKED} most urgent, and an even spread of the rest."
    text += " The triangle needs CH4, C2H4 and C2H2, and the pentagon all five gases."
    found = judged.samples.diagnoses_of(rows)
    mineral = np.array([not why_the_model_does_not_apply(asset) for asset in found.assets], bool)
    if not mineral.any():
        return []
    found = found[mineral]
    samples = pick(found.channels, found.values, GASES), _names(judged, rows[mineral]), diagnosis_names(found)
    return [text, triangle_figure(*samples), pentagon_figure(*samples)]


def _types(judged: JudgedTable, typed: Rows) -> list[Block]:
    if len(rows := typed[:MAX_COMPARED]) < 2:
        return []
    found = judged.samples.diagnoses_of(rows)
    faults = [c for c in range(len(found.classes)) if c != found.normal]
    which = f", for the {len(rows)} most urgent samples" * (len(typed) > len(rows))
    names = [found.classes[c] for c in faults]
    return [
        f"The probability of each type, if there is a fault{which}.",
        belief_bars_figure(_names(judged, rows), names, found.type_probability[:, faults]),
    ]


def _worth_explaining(judged: JudgedTable, ranking: Rows) -> list[int]:
    """The worst row of each asset, then the worst of each other diagnosis that an asset has had."""
    table = judged.table
    if not table.assets and not table.times:
        return [int(row) for row in ranking[:MAX_EXPLAINED]]
    by_asset: dict[object, int] = {}
    by_diagnosis: dict[object, int] = {}
    diagnoses = judged.samples.overview.diagnosis[ranking]
    for row, diagnosis in zip(ranking.tolist(), diagnoses.tolist(), strict=True):
        asset = (table.assets[row] or row) if table.assets else ""
        by_asset.setdefault(asset, row)
        by_diagnosis.setdefault((asset, diagnosis), row)
        if len(by_asset) == MAX_EXPLAINED:
            break
    return list(dict.fromkeys([*by_asset.values(), *by_diagnosis.values()]))[:MAX_EXPLAINED]


def _explained(judged: JudgedTable, row: int) -> Section:
    rows = np.array([row])
    found = judged.samples.diagnoses_of(rows)
    blocks: list[Block] = [
        " ".join(judged.reasons(row, found).sentences),
        belief_figure(
            found.classes, found.probability[0], found.belief[0], found.plausibility[0], found.answer[0]
        ),
    ]
    zones = {METHOD_TITLES[m]: names[0] for m, names in judged.zones(rows, found).items() if names[0]}
    if zones and shows_zones(found)[0]:
        blocks.append(Grid(list(zones), [list(zones.values())]))
    return Section(
        f"{_names(judged, rows)[0]}: {condition_names(found)[0]}, {diagnosis_names(found)[0]}", blocks
    )


def _provenance(judged: JudgedTable) -> list[Block]:
    blocks: list[Block] = [
        *judged.table.account(_MAX_PROBLEMS, lambda note: note.text),
        f"The model is {judged.model.id.hex()}. In the bar charts, a bar is a probability and its whisker "
        "runs from the belief to the plausibility.",
    ]
    if is_transformer(judged.model.features):
        zones = "; ".join(
            f"{zone}: {meaning}" for zone, meaning in ZONE_DESCRIPTIONS.items() if len(zone) < 5
        )
        blocks += [
            f"Zones and statuses. {zones}.",
            "The classical methods follow public implementations, and claim no conformance to a standard.",
        ]
    return blocks
