"""The gas in a transformer's oil over time: made by a simple physical model, or taken from a real log.

A unit starts at levels drawn from real fleets. The constants that move it from there are round figures from
the textbook patterns, and nothing here looks at a diagnosis model. docs/simulator.md lists the assumptions.
"""

from bisect import bisect_right
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from evinet.errors import EvinetError
from evinet.tables import Table
from evisim.healthy_oil import NINE_GASES, healthy_ppm
from evisim.periods import DAY_S
from evisim.scenarios.schema import Transformer
from evisim.sensors import Floats, add_noise

# Each row is in the order of NINE_GASES: H2, CH4, C2H6, C2H4, C2H2, CO, CO2, O2, N2.
# Left alone, a gas goes two thirds of the way to its settled level in this time.
SETTLING_DAYS = np.array([1.0, 3.0, 5.0, 4.0, 4.0, 2.0, 3.0, 0.5, 0.5]) * 365
# Oxygen and nitrogen come from the air, and a healthy unit's acetylene does not come from warm oil.
_MADE_BY_AGEING = np.array([gas not in ("c2h2", "o2", "n2") for gas in NINE_GASES])
# Per cent of the gas that a fault makes. The mix of each fault in oil has the IEC 60599 ratios of its class.
SIGNATURES = {
    "PD": (92.0, 6.0, 1.8, 0.2, 0.0, 0.0, 0.0, 0.0, 0.0),
    "D1": (55.0, 11.0, 3.0, 6.0, 25.0, 0.0, 0.0, 0.0, 0.0),
    "D2": (38.0, 14.0, 3.0, 24.0, 21.0, 0.0, 0.0, 0.0, 0.0),
    "T1": (20.0, 45.0, 28.0, 7.0, 0.0, 0.0, 0.0, 0.0, 0.0),
    "T2": (14.0, 42.0, 13.0, 30.9, 0.1, 0.0, 0.0, 0.0, 0.0),
    "T3": (11.0, 27.0, 8.0, 52.0, 2.0, 0.0, 0.0, 0.0, 0.0),
    "paper": (0.3, 0.4, 0.2, 0.1, 0.0, 24.0, 75.0, 0.0, 0.0),
}
FAULTS_IN_OIL = ("PD", "D1", "D2", "T1", "T2", "T3")  # a fault of the class "any" is one of these
_HEATED_BY_LOAD = ("T1", "T2", "T3", "paper")  # a discharge is driven by the voltage, which hardly changes
_SIGNATURE_SPREAD = 0.25
_REFERENCE_LOAD = 0.6
_MAX_DOUBLINGS = 6
_LEFT_BY_DEGASSING = 0.1
_SATURATION_PPM = np.array([150_000.0 if gas == "n2" else 50_000.0 for gas in NINE_GASES])
_LONGEST_ROW_DAYS = 2.0
_INSTANT_DAYS = 1e-6


class Episode(NamedTuple):
    """A fault from its first day to its repair. Its gas stays in the oil until the day `clean`."""

    start: float
    end: float
    clean: float
    classes: tuple[str, ...]


class Phase(NamedTuple):
    """From the day `start` until the next phase, a transformer is of one class: a fault, or Normal."""

    start: float
    true_class: str
    ppm_per_day: Floats
    doubling_days: float


@dataclass
class Oil:
    """The true levels (days, channels) at rising `days`, joined by straight lines."""

    channels: tuple[str, ...]
    days: list[float]
    ppm: Floats
    episodes: list[Episode] | None = None  # None for a log, whose faults nobody knows
    phases: list[Phase] = field(default_factory=list)

    def at(self, day: float) -> Floats:
        after = bisect_right(self.days, day)
        if after == len(self.days):
            return self.ppm[-1].copy()
        share = (day - self.days[after - 1]) / (self.days[after] - self.days[after - 1])
        return self.ppm[after - 1] * (1 - share) + self.ppm[after] * share

    def true_class(self, day: float) -> str | None:
        """The fault that is simulated on that day, or Normal. None for a log."""
        return next((phase.true_class for phase in reversed(self.phases) if phase.start <= day), None)


def modelled_oil(transformer: Transformer, days: float, rng: np.random.Generator) -> Oil:
    """Integrate dC/dt = healthy gassing + fault - C / settling time, in steps of at most a day."""
    age_years = rng.uniform(*transformer.age_years)
    first_ppm = _first_levels(transformer, age_years, rng)
    phases = _draw_phases(transformer, rng)
    changes = [phase.start for phase in phases] + [change.day for change in transformer.load_changes]
    changes += [day + offset for day in transformer.degassings for offset in (0, _INSTANT_DAYS)]
    grid = np.unique([*np.arange(np.ceil(days) + 1), *changes])
    middle, width = (grid[:-1] + grid[1:]) / 2, np.diff(grid)[:, None]

    # Healthy gassing would hold the first levels steady, if the load and the age stayed as on day 0.
    load = _daily_load(transformer, middle, rng)
    ageing = _heat(load) / _heat(transformer.load) * _wear(age_years + middle / 365) / _wear(age_years)
    made_per_day = first_ppm / SETTLING_DAYS * np.where(_MADE_BY_AGEING, np.reshape(ageing, (-1, 1)), 1.0)
    for phase, end in zip(phases, [*(phase.start for phase in phases[1:]), np.inf], strict=True):
        active = (phase.start < middle) & (middle < end)
        growth = 2 ** np.minimum((middle[active] - phase.start) / phase.doubling_days, _MAX_DOUBLINGS)
        if phase.true_class in _HEATED_BY_LOAD:
            growth *= (load[active] / _REFERENCE_LOAD) ** 2
        made_per_day[active] += phase.ppm_per_day * growth[:, None]

    kept = np.exp(-width / SETTLING_DAYS)
    added = made_per_day * SETTLING_DAYS * (1 - kept)
    kept[np.isin(grid[:-1], transformer.degassings)] *= _LEFT_BY_DEGASSING
    ppm = np.empty((len(grid), len(NINE_GASES)))
    ppm[0] = first_ppm
    for step in range(len(middle)):
        ppm[step + 1] = ppm[step] * kept[step] + added[step]
    episodes = _episodes(phases, transformer.degassings)
    return Oil(NINE_GASES, grid.tolist(), np.minimum(ppm, _SATURATION_PPM), episodes, phases)


def _first_levels(transformer: Transformer, age_years: float, rng: np.random.Generator) -> Floats:
    drawn = healthy_ppm(age_years, rng) * np.where(_MADE_BY_AGEING, _heat(transformer.load), 1.0)
    return np.array([transformer.usual_ppm.get(gas, ppm) for gas, ppm in zip(NINE_GASES, drawn, strict=True)])


def _heat(load: Floats | float) -> Floats | float:
    """Ageing against that at the reference load. The hot spot is 70 K above the air at full load, and ageing
    doubles with every 20 K."""
    return 2 ** (70 * (load**1.6 - _REFERENCE_LOAD**1.6) / 20)


def _wear(age_years: Floats | float) -> Floats | float:
    """A unit of 40 years makes twice the gas of a new one."""
    return 1 + age_years / 40


def _daily_load(transformer: Transformer, days: Floats, rng: np.random.Generator) -> Floats:
    """It swings by 15% over the year, and by 8% from day to day."""
    load = np.full(len(days), float(transformer.load))
    for change in sorted(transformer.load_changes, key=lambda change: change.day):
        load[days > change.day] = change.load
    return add_noise(load * (1 + 0.15 * np.cos(2 * np.pi * days / 365)), 0.08, rng)


def _draw_phases(transformer: Transformer, rng: np.random.Generator) -> list[Phase]:
    no_gas = np.zeros(len(NINE_GASES))
    phases = [Phase(day, "Normal", no_gas, np.inf) for day in (0.0, *transformer.repairs)]
    for fault in transformer.faults:
        true_class = str(rng.choice(FAULTS_IN_OIL)) if fault.kind == "any" else fault.kind
        mix = add_noise(SIGNATURES[true_class], _SIGNATURE_SPREAD, rng)
        rate = np.exp(rng.uniform(*np.log(fault.ppm_per_day)))
        start = float(rng.uniform(*fault.day))
        phases.append(Phase(start, true_class, rate * mix / mix.sum(), fault.doubling_days or np.inf))
    return sorted(phases, key=lambda phase: phase.start)


def _episodes(phases: list[Phase], degassings: list[float]) -> list[Episode]:
    """Faults that follow one another with no repair between them make one episode."""
    episodes: list[Episode] = []
    for before, phase in pairwise(phases):
        was_faulty, is_faulty = before.true_class != "Normal", phase.true_class != "Normal"
        if is_faulty and not was_faulty:
            episodes.append(Episode(phase.start, np.inf, np.inf, (phase.true_class,)))
        elif is_faulty:
            episodes[-1] = episodes[-1]._replace(classes=(*episodes[-1].classes, phase.true_class))
        elif was_faulty:
            clean = min((day for day in degassings if day >= phase.start), default=np.inf)
            episodes[-1] = episodes[-1]._replace(end=phase.start, clean=clean)
    return episodes


def logged_oil(table: Table) -> Oil:
    """Day 0 is the log's first reading. A row stands until the next; a long gap and the end are blank."""
    table.require_times()
    if table.assets and len(set(table.assets) - {""}) > 1:
        raise EvinetError(f"{table.name}: holds several assets, but a log stands in for one transformer")
    seconds, every_channel = table.seconds(), np.column_stack([table.values, *table.others.values()])
    rows = np.isfinite(seconds) & ~np.isnan(every_channel).all(axis=1)
    if not rows.any():
        raise EvinetError(f"{table.name}: no row has both a time and a value")
    starts, firsts = np.unique((seconds[rows] - seconds[rows].min()) / DAY_S, return_index=True)
    usual_step = np.median(np.diff(starts)) if len(starts) > 1 else 0.0
    longest = max(_LONGEST_ROW_DAYS, 3 * usual_step)
    ends = np.minimum(starts + longest, np.append(starts[1:], np.inf)) - _INSTANT_DAYS
    # Each row becomes three points: its values at its start and at its end, and then a blank.
    values = every_channel[rows][firsts]
    ppm = np.stack([values, values, np.full_like(values, np.nan)], axis=1).reshape(-1, values.shape[1])
    days = np.column_stack([starts, ends, ends]).ravel().tolist()
    return Oil((*table.features, *table.others), days, ppm)
