"""From judged rows to one entry for each asset, the most urgent first. Files, a site and its pages share
this."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from math import isfinite
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evinet.alarms.alarm import utc_time
from evinet.assets import CONDITIONS, NORMAL, UNKNOWN, WATCH, Asset
from evinet.channels import channel
from evinet.diagnosis import Diagnoses, advise_all
from evinet.diagnosis.cautioning import missing_channels
from evinet.diagnosis.wording import listed
from evinet.model import Model
from evinet.model.views import Floats
from evinet.reports.samples import Overview, Rows, Samples, groups, samples_of
from evinet.reports.summary import condition_names
from evinet.tables import Table

_DAY_S = 86400
_MONITOR_GRACE_DAYS = 3  # a monitor's log may end on this long a run of failed readings unremarked


@dataclass(frozen=True)
class TriageEntry:
    """One asset's line of the triage list."""

    asset: Asset
    condition: int  # an index into CONDITIONS, or UNKNOWN
    condition_name: str  # for people: also "unknown", or "normal?" where a gas is missing
    sampled: datetime | None  # in UTC
    laboratory: bool  # or else the reading is a monitor's
    gases: tuple[str, ...]  # the channels that matter, the worst first
    rates: dict[str, float]  # by channel, in its unit a year
    reason: str
    action: str
    resample_by: date | None
    overdue: bool
    row: int  # of the diagnoses that were triaged
    diagnosis: dict[str, Any]  # that row's JSON object

    def record(self) -> dict[str, Any]:
        """The entry as a JSON object."""
        return {
            "asset": self.asset.display_name,
            "substation": self.asset.substation or None,
            "compartment": self.asset.compartment,
            **self.diagnosis,
            "sampled": self.sampled and _iso(self.sampled),
            "source": "laboratory" if self.laboratory else "monitor",
            "gases": list(self.gases),
            "rates": self.rates,
            "reason": self.reason,
            "action": self.action,
            "resample_by": self.resample_by and self.resample_by.isoformat(),
            "overdue": self.overdue,
        }


def _iso(moment: datetime) -> str:
    """A laboratory gives a day, and a monitor a time."""
    return moment.date().isoformat() if moment.timestamp() % _DAY_S == 0 else moment.isoformat()


class _DecidingRows(NamedTuple):
    """The rows that decide one asset's entry."""

    worst: int  # the most urgent of its current sound rows, or -1
    failed: int  # a row without evidence that may be newer than those, or -1
    newest: int  # its newest sound laboratory sample, or -1


def triage(diagnoses: Diagnoses, as_of: date, problems: Mapping[int, str] | None = None) -> list[TriageEntry]:
    """One entry for each asset that is not retired. Rows belong together by their assets' ids, in any order.

    An asset's entry is the most urgent of: its newest day's laboratory samples, its newest monitor reading,
    any undated row, and the last sample to show a raised gas that has not been measured since.
    `as_of` is today. `problems` says, by row, why one could not be read or dated.
    """
    numbers: dict[str, int] = {}
    series = np.array(
        [-1 if a.retired else numbers.setdefault(a.id, len(numbers)) for a in diagnoses.assets], int
    )
    overview = Overview.of(diagnoses)
    by_asset = _deciding_rows(groups(series), diagnoses.times, diagnoses.laboratory, overview, as_of)
    # An older normal sample must not stand for a newer one that could not be read.
    rows = [
        failed if failed >= 0 and (worst < 0 or diagnoses.condition[worst] == NORMAL) else worst
        for worst, failed, _ in by_asset
    ]
    found, entries = diagnoses[np.array(rows, np.intp)], []
    columns = zip(rows, by_asset, advise_all(found), condition_names(found), found.records(), strict=True)
    for place, (row, deciding, advice, condition_name, record) in enumerate(columns):
        sampled, resample_by = _moment(found.times[place]), advice.resample_by
        doubts = _doubts(diagnoses, deciding, as_of, problems or {})
        if deciding.failed >= 0 and (since := _moment(diagnoses.times[deciding.failed])):
            resample_by = min(since.date(), resample_by or date.max)
        elif sampled is None and (found.condition[place] > WATCH or deciding.failed >= 0):
            resample_by = as_of
        rates = zip(found.channels, found.rates[place].tolist(), strict=True)
        entry = TriageEntry(
            asset=found.assets[place],
            condition=int(found.condition[place]),
            condition_name=condition_name,
            sampled=sampled,
            laboratory=bool(found.laboratory[place]),
            gases=advice.gases,
            rates={name: float(f"{rate:.4g}") for name, rate in rates if isfinite(rate)},
            reason=" ".join(doubts if row == deciding.failed else [*doubts, advice.reason]),
            action=advice.action,
            resample_by=resample_by,
            overdue=resample_by is not None and resample_by < as_of,
            row=row,
            diagnosis=record,
        )
        entries.append(entry)
    return sorted(entries, key=rank)


def rank(entry: TriageEntry) -> tuple[int, bool, float, str]:
    """The order of the list. An asset of which too little is known comes before those that are known to be
    well."""
    group = -entry.condition if entry.condition >= WATCH else 0 if entry.condition == UNKNOWN else 1
    is_plain = entry.condition_name in CONDITIONS
    return group, is_plain, -(entry.diagnosis["urgency"] or 0), entry.asset.display_name


def _deciding_rows(
    assets: Iterable[Rows], times: Floats, laboratory: NDArray[np.bool_], overview: Overview, as_of: date
) -> list[_DecidingRows]:
    days, sound = times // _DAY_S, overview.condition != UNKNOWN
    # Samples of one day count together. A monitor's readings follow one another.
    moments = np.where(laboratory, days, times)
    # A mistyped year must not hide the sample that is really the newest.
    past = days <= (as_of - date(1970, 1, 1)).days
    by_asset = []
    for rows in assets:
        current = [rows[sound[rows] & np.isnan(times[rows])]]  # an undated row may be the newest
        failed, samples = [], rows[:0]
        for source in filter(len, (rows[laboratory[rows]], rows[~laboratory[rows]])):
            dated = source[sound[source] & ~np.isnan(times[source])]
            for some in filter(len, (dated, dated[past[dated]])):
                current.append(some[moments[some] == moments[some].max()])
            newest, lacking = days[dated].max(initial=-np.inf), source[~sound[source]]
            if laboratory[source[0]]:
                failed.append(lacking[~(days[lacking] < newest)])
                samples = dated
                current.append(_not_measured_since(dated, days, overview))
            else:
                failed.append(lacking[(days[lacking] > newest + _MONITOR_GRACE_DAYS) | (len(dated) == 0)])
        by_asset.append(
            _DecidingRows(
                worst=_highest(current, overview.urgency),
                failed=_highest(failed, times),
                newest=_highest([samples], times),
            )
        )
    return by_asset


def _not_measured_since(samples: Rows, days: Floats, overview: Overview) -> Rows:
    """The samples in which a channel mattered on the last day that it was measured."""
    measured_on = np.where(overview.measured[samples], days[samples, None], -np.inf)
    is_last = measured_on == measured_on.max(axis=0, initial=-np.inf)
    return samples[(is_last & overview.matters[samples]).any(axis=1)]


def _highest(rows: list[Rows], by: Floats) -> int:
    joined = np.concatenate(rows)
    return int(joined[by[joined].argmax()]) if len(joined) else -1


def _moment(time: float) -> datetime | None:
    return utc_time(time) if isfinite(time) else None


def _doubts(
    diagnoses: Diagnoses, deciding: _DecidingRows, as_of: date, problems: Mapping[int, str]
) -> list[str]:
    """Sentences on whatever makes the asset's condition uncertain. They come before its reason."""
    worst, failed, newest = deciding
    said, sampled = [], _moment(diagnoses.times[worst]) if worst >= 0 else None
    if failed >= 0:
        said.append(_failure(diagnoses, failed, problems.get(failed)))
        if sampled:
            said.append(f"On {sampled:%Y-%m-%d} the condition was {CONDITIONS[diagnoses.condition[worst]]}.")
    elif sampled is None and not np.isnan(diagnoses.times).all():
        cause = f" ({problems[worst]})" if worst in problems else ""
        said.append(f"This sample has no date, so it may be the newest{cause}.")
    elif sampled and sampled.date() > as_of + timedelta(1):
        said.append("This sample is dated in the future.")
    elif (
        diagnoses.laboratory[worst]
        and sampled
        and (later := _moment(diagnoses.times[newest]))
        and later.date() > sampled.date()
    ):
        cause = f" ({problems[newest]})" if newest in problems else ""
        said.append(f"The sample of {later:%Y-%m-%d} does not clear this earlier one{cause}.")
    if worst in problems and not any(problems[worst] in sentence for sentence in said):
        said.append(f"See {problems[worst]}.")
    return said


def _failure(diagnoses: Diagnoses, row: int, problem: str | None) -> str:
    """Why a row has no condition."""
    what, when = "sample" if diagnoses.laboratory[row] else "reading", _moment(diagnoses.times[row])
    which = f"The {what} of {when:%Y-%m-%d}" if when else f"An undated {what}"
    if problem:
        return f"{which} could not be read ({problem})."
    missing = [channel(name).label for name in missing_channels(diagnoses[[row]])[0]]
    if missing and np.isfinite(diagnoses.values[row]).any():
        verb = "was" if len(missing) == 1 else "were"
        return f"{which} cannot be judged, as {listed(missing)} {verb} not measured."
    return f"{which} holds no measurement."


def triage_tables(model: Model, tables: Sequence[Table], as_of: date) -> list[TriageEntry]:
    """Triage the rows of users' tables. A laboratory's row that names no asset is an entry by itself."""
    return triage_samples(samples_of(model, tables), tables, as_of)


def triage_samples(samples: Samples, tables: Sequence[Table], as_of: date) -> list[TriageEntry]:
    """The same, for a caller that has the tables' `samples`."""
    starts = np.cumsum([0, *map(len, tables)]).tolist()
    laboratory, overview = np.asarray(samples.context.laboratory), samples.overview

    # Only the rows that decide are diagnosed in full.
    deciding = np.array(
        _deciding_rows(groups(samples.series), samples.times, laboratory, overview, as_of), np.intp
    )
    rows = np.union1d(deciding[deciding >= 0], np.flatnonzero(samples.series < 0))
    found, places = samples.diagnoses_of(rows), {row: place for place, row in enumerate(rows.tolist())}
    assets, problems = found.assets.copy(), {}
    for table, start in zip(tables, starts, strict=False):
        file = f"{table.name}, " * (len(tables) > 1)
        for problem in reversed(table.problems):
            if problem.row >= 0 and start + problem.row in places:
                problems[places[start + problem.row]] = f"{file}{problem}"
        for row in np.flatnonzero(samples.series[start : start + len(table)] < 0).tolist():
            name, place = file + table.where(row), places[start + row]
            assets[place] = replace(assets[place], id=f"row {start + row}", name=name)
    return triage(replace(found, assets=assets), as_of, problems)
