"""The demo's made-up utility: its register, what happens to its transformers, and its laboratory's file."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

import numpy as np

from evinet.assets import Asset
from evinet.site.register import Register
from evinet.tables import Table, read_table
from evisim.healthy_oil import NINE_GASES
from evisim.periods import DAY_S
from evisim.scenarios import Scenario
from evisim.sensors import QUIET_PPM, add_noise
from evisim.transformers import Oil
from evisim.world import World, build_oils, fit_nodes

# By substation, its number of transformers. Nobody should take these names for real ones.
_SUBSTATIONS = {"Example Park": 8, "Fiction Falls": 6, "Mock Harbour": 8, "Pretend Quay": 6, "Sample Hill": 7}
_TODAY = 6 * 365  # days count from the start of the laboratory's records
_MONITORED_DAYS = 40
_MONITOR_INTERVAL_HOURS = 12
_LABORATORY_NOISE = 0.06
_MUTED_DAYS = 14


@dataclass(frozen=True)
class Story:
    """What sets a unit apart from the healthy ones."""

    oil: Mapping[str, Any] = field(default_factory=dict)  # keys of a scenario's transformer
    record: Mapping[str, Any] = field(default_factory=dict)  # fields of its record in the register
    age_years: int | None = None
    monitors: int = 0
    last_sampled_days_ago: int | None = None
    days_between_samples: int = 365
    muted_because: str = ""


def _gassing(*faults: tuple[int, str, float], **usual_ppm: float) -> dict[str, Any]:
    """Oil that is quiet but for `usual_ppm` and these faults: (days ago, class, ppm a day) each."""
    return {
        "usual_ppm": QUIET_PPM | usual_ppm,
        "faults": [{"day": _TODAY - ago, "class": name, "ppm_per_day": rate} for ago, name, rate in faults],
    }


_TAP_CHANGER = "Mock Harbour T1 tap changer"
_STORIES = {
    # Monitors watch five: one overheats, one arcs, and three are well.
    "Mock Harbour T2": Story(
        _gassing((400, "T2", 0.15), (22, "T3", 24)), age_years=34, monitors=3, last_sampled_days_ago=1
    ),
    "Sample Hill T1": Story(_gassing((6, "D2", 45)), age_years=27, monitors=1, last_sampled_days_ago=130),
    "Example Park T1": Story(_gassing(c2h6=38, co=520, co2=5200), age_years=44, monitors=2),
    "Fiction Falls T1": Story(_gassing(h2=9, ch4=3, co=110, co2=800), age_years=8, monitors=1),
    "Mock Harbour T1": Story(_gassing(h2=24, ch4=19, c2h4=7), age_years=21, monitors=1),
    # These levels would be an emergency in a main tank, but a tap changer arcs whenever it switches.
    _TAP_CHANGER: Story(
        _gassing(h2=900, ch4=180, c2h6=40, c2h4=300, c2h2=1500), {"compartment": "tap_changer"}, age_years=21
    ),
    # A natural ester makes ethane by itself.
    "Example Park T6": Story(_gassing(h2=35, ch4=3, c2h6=190), {"fluid": "natural_ester"}, age_years=9),
    # Stray gassing.
    "Pretend Quay T3": Story(_gassing(h2=110, ch4=14, c2h6=150, c2h4=1), age_years=12),
    "Fiction Falls T4": Story(
        _gassing((800, "paper", 8), co=600, co2=6000), age_years=47, last_sampled_days_ago=50
    ),
    # It overheated, was repaired and degassed, and has been well since.
    "Sample Hill T5": Story(
        _gassing((1400, "T2", 1.2)) | {"repairs": [_TODAY - 760], "degassings": [_TODAY - 757]},
        age_years=38,
        days_between_samples=180,
    ),
    "Example Park T4": Story(
        _gassing((420, "T2", 0.8)),
        age_years=29,
        last_sampled_days_ago=12,
        days_between_samples=180,
        muted_because="Out of service while a hot joint is looked for",
    ),
    "Pretend Quay T5": Story(last_sampled_days_ago=540),
    "Pretend Quay T6": Story(last_sampled_days_ago=540),
    "Fiction Falls T6": Story(last_sampled_days_ago=430),
}


@dataclass(frozen=True)
class Unit:
    asset: Asset
    story: Story
    sample_days: Sequence[int]


class DemoFleet:
    """Six years that end at the Unix time `now`. The seed draws the healthy units, and all the noise."""

    def __init__(self, seed: int, now: float, features: Sequence[str]) -> None:
        self._seed, self._now, self._features = seed, now, features
        self._rng, self._year = np.random.default_rng(seed), datetime.fromtimestamp(now, UTC).year
        self.units = [self._unit(name, substation) for name, substation in _names()]
        transformers = [
            {"name": unit.asset.id, "age_years": self._first_age(unit.asset), **unit.story.oil}
            for unit in self.units
        ]
        years = Scenario.model_validate({"version": 1, "days": _TODAY, "transformer": transformers})
        self._oils = build_oils(years, seed, features)

    def _unit(self, name: str, substation: str) -> Unit:
        story, rng = _STORIES.get(name, Story()), self._rng
        asset = Asset(
            id=name.replace(" ", "-"),
            name=name,
            substation=substation,
            year=self._year - (story.age_years or int(rng.integers(7, 50))),
            rating_mva=None if name == _TAP_CHANGER else float(rng.choice([10, 16, 25, 40, 63])),
            **story.record,
        )
        last_day = _TODAY - (story.last_sampled_days_ago or int(rng.integers(15, 170)))
        return Unit(asset, story, range(last_day, 0, -story.days_between_samples)[::-1])

    def _first_age(self, asset: Asset) -> int:
        return self._year - (asset.year or self._year) - _TODAY // 365

    def _time_of(self, day: float) -> float:
        return self._now - (_TODAY - day) * DAY_S

    def true_class(self, asset_id: str) -> str | None:
        """What is simulated in that asset today."""
        return self._oils[asset_id].true_class(_TODAY)

    def monitored_world(self) -> World:
        """The last weeks of the units that have monitors. Its day 0 is when those were fitted."""
        monitored = [unit for unit in self.units if unit.story.monitors]
        weeks = {
            "version": 1,
            "days": _MONITORED_DAYS,
            "nodes": {"interval_hours": _MONITOR_INTERVAL_HOURS, "noise": 0.03},
            "transformer": [{"name": u.asset.id, "nodes": {"count": u.story.monitors}} for u in monitored],
        }
        oils = {u.asset.id: _starting_on(_TODAY - _MONITORED_DAYS, self._oils[u.asset.id]) for u in monitored}
        return fit_nodes(Scenario.model_validate(weeks), oils, self._seed, self._features)

    def laboratory_file(self) -> Table:
        """Every sample, read from CSV text as a user's file would be."""
        lines = [",".join(["Asset", "Compartment", "Date", *NINE_GASES])]
        for unit in self.units:
            compartment = unit.asset.compartment.replace("_", " ")
            for day in unit.sample_days:
                ppm = add_noise(self._oils[unit.asset.id].at(day), _LABORATORY_NOISE, self._rng)
                date = datetime.fromtimestamp(self._time_of(day), UTC).date().isoformat()
                lines.append(",".join([unit.asset.name, compartment, date, *(f"{v:.0f}" for v in ppm)]))
        return read_table("\n".join(lines).encode(), "made-up-samples.csv", features=self._features)

    def add_assets(self, register: Register) -> None:
        for unit in self.units:
            register.add(unit.asset, "Made up for the demo.")

    def record_work(self, register: Register) -> None:
        """Log the repairs and degassings, and mute the unit that is being worked on."""
        for unit in self.units:
            for kind in ("repair", "degassing"):
                for day in unit.story.oil.get(f"{kind}s", ()):
                    register.record_event(unit.asset.id, kind, round(self._time_of(day) * 1000))
            if reason := unit.story.muted_because:
                register.mute(unit.asset.id, round(self._time_of(_TODAY + _MUTED_DAYS) * 1000), reason)


def _names() -> Iterator[tuple[str, str]]:
    """Each asset's name and substation."""
    for substation, count in _SUBSTATIONS.items():
        yield from ((f"{substation} T{number}", substation) for number in range(1, count + 1))
    yield _TAP_CHANGER, "Mock Harbour"


def _starting_on(first_day: float, oil: Oil) -> Oil:
    return replace(oil, days=[day - first_day for day in oil.days], episodes=None, phases=[])
