"""How many added faults the alarms catch, how soon, and what they cost.

    python -m tests.benchmarks.bench_alarms LOG [--places 100]

Each fault is added to the log at seeded random places, one at a time, and the log is replayed from its start.
A burst is caught only by a new alarm within three readings. A rise is caught by a raising or an escalation
that names its gas and that the plain log does not give by then.
"""

import argparse
import re
import time
from pathlib import Path

import numpy as np

from evinet.alarms import AssetWatch, Observation, verdicts
from evinet.alarms.replay import intervals, replay
from evinet.alarms.rules import DAY
from evinet.assets import Asset
from evinet.channels import channel
from evinet.cli.output import print_table
from evinet.diagnosis import diagnose
from evinet.gas import GASES
from evinet.model import load_model
from evinet.tables import read_table
from tests.support.monitors import HEALTHY, HOUR, quiet_log, with_burst, with_rise

BURSTS = {"h2": (15, 25, 50, 100, 500), "c2h2": (1, 2, 3, 5, 20)}
RISES = {"h2": (0.2, 0.5, 1, 5), "ch4": (0.1, 0.5, 2), "c2h4": (0.1, 0.5, 2), "c2h2": (0.01, 0.05, 0.2)}
ASSET = Asset("")
HORIZON = 300 * DAY
QUIET = {
    "3% noise": {},
    "15% noise": {"noise": 0.15},
    "30% noise": {"noise": 0.3},
    "0.5 ppm noise on every gas": {"floor": 0.5},
    "Whole ppm": {"step": 1, "floor": 0.3},
    "Glitches in 3% of values": {"glitches": 0.03},
    "15% noise, daily": {"noise": 0.15, "interval": DAY},
}


def observations(times, values, found, spacings, channels=GASES):
    columns = times.tolist(), values.tolist(), found, spacings.tolist()
    for when, row, verdict, interval in zip(*columns, strict=True):
        yield Observation("monitor", "node", when, dict(zip(channels, row, strict=True)), verdict, interval)


class Trials:
    """The plain log's state at each place, so that a trial need only run on from there."""

    def __init__(self, model, times, values, count):
        self.model, self.times, self.values = model, times, values
        self.intervals = intervals(times)
        last = np.searchsorted(times, times[-1] - HORIZON)
        self.places = np.sort(np.random.default_rng(0).choice(np.arange(1, last), count, replace=False))
        watch, self.states, self.plain = AssetWatch(ASSET, model), [], []
        for start, stop in zip([0, *self.places], [*self.places, len(times)], strict=True):
            self.plain += self.feed(watch, values, start, stop)
            self.states.append(watch.to_bytes())

    def feed(self, watch, values, start, stop):
        for first in range(start, stop, 100):
            rows = slice(first, min(first + 100, stop))
            found = verdicts(diagnose(self.model, values[rows]))
            for each in observations(self.times[rows], values[rows], found, self.intervals[rows]):
                yield from watch.observe(each)

    def news(self, trial, values, stop):
        """The raisings and escalations of one trial that the plain log does not give."""
        watch = AssetWatch.from_bytes(self.states[trial], ASSET, self.model)
        for event in self.feed(watch, values, self.places[trial], stop):
            if event.alarm.subject == "asset" and event.change != "cleared":
                yield event

    def burst(self, trial, gas, size, half_life):
        at = self.places[trial]
        known = {event.time for event in self.plain if event.change == "raised"}
        for event in self.news(trial, with_burst(self.values, at, gas, size, half_life), at + 3):
            if event.change == "raised" and event.time not in known:
                return 1 + max(np.searchsorted(self.times, event.time) - at, 0)
        return np.nan

    def rise(self, trial, gas, per_day):
        at, label = self.places[trial], re.compile(rf"\b{channel(gas).label} ")
        start = self.times[at]
        own = [e.time for e in self.plain if label.search(e.reason) and e.time >= start]
        values = with_rise(self.times, self.values, at, gas, per_day)
        seen = 0
        for event in self.news(trial, values, np.searchsorted(self.times, start + HORIZON)):
            seen += bool(label.search(event.reason))
            if seen > np.searchsorted(own, event.time, side="right"):
                return (event.time - start) / DAY
        return np.nan


def summary(delays):
    caught = np.array(delays)[~np.isnan(delays)]
    spread = [f"{q:.0f}" for q in np.percentile(caught, [50, 90])] if len(caught) else ["-", "-"]
    return f"{len(caught) / len(delays):.0%}", *spread


def cost(model):
    nine = (*GASES, "co", "co2", "o2", "n2")
    for count in (5, 9):
        times, values = quiet_log(20_000, HOUR, levels=(*HEALTHY, 300, 2500, 20_000, 60_000)[:count])
        found = verdicts(diagnose(model, values[:, :5]))
        readings = list(observations(times, values, found, np.full(len(times), HOUR), nine[:count]))
        watch, start = AssetWatch(ASSET, model), time.process_time()
        for reading in readings:
            watch.observe(reading)
        spent, size = (time.process_time() - start) / len(times), len(watch.to_bytes())
        print(f"A quiet reading of {count} channels takes {spent * 1e6:.1f} us; the state is {size} bytes.")


def steady_cases(model, path):
    table = read_table(path, label="label")
    logs = (quiet_log(60, levels=levels, floor=0, seed=seed) for seed, levels in enumerate(table.values))
    alarmed = np.array([any(a.subject == "asset" for a in replay(model, *log).alarms) for log in logs])
    faulty = np.array([label != (model.normal,) for label in table.labels])
    for name, rows in (("faults", faulty), ("normal units", ~faulty)):
        print(f"Held steady, {alarmed[rows].sum()} of {rows.sum()} {name} raise an alarm.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log")
    parser.add_argument("--places", type=int, default=100)
    arguments = parser.parse_args()
    model, table = load_model(), read_table(arguments.log)
    plain = replay(model, table.seconds(), table.values)
    print(f"{sum(alarm.subject == 'asset' for alarm in plain.alarms)} asset alarms on the log as it is.")
    for factor in (2, 3, 10):
        alarms = replay(model, plain.times, factor * plain.values).alarms
        print(f"{sum(alarm.subject == 'asset' for alarm in alarms)} with {factor} times the gas.")
    if (cases := Path(arguments.log).with_name("cases.csv")).exists():
        steady_cases(model, cases)
    trials, each = Trials(model, plain.times, plain.values, arguments.places), range(arguments.places)

    rows = (
        (gas, size, shape, *summary([trials.burst(i, gas, size, half_life) for i in each]))
        for gas, sizes in BURSTS.items()
        for size in sizes
        for shape, half_life in (("stays", np.inf), ("halves each reading", 1))
    )
    print_table(("Gas", "ppm", "Then", "Caught", "Median reading", "90th"), rows, "Bursts")
    rows = (
        (gas, rate, *summary([trials.rise(i, gas, rate) for i in each]))
        for gas, rates in RISES.items()
        for rate in rates
    )
    print_table(("Gas", "ppm a day", "Caught", "Median days", "90th"), rows, "Rises, within 300 days")

    rows = []
    for name, options in QUIET.items():
        options = {"interval": HOUR, **options}
        count = int(2 * 365 * DAY / options["interval"])
        alarms = [
            a for seed in range(5) for a in replay(model, *quiet_log(count, **options, seed=seed)).alarms
        ]
        rows.append((name, *(sum(a.subject == subject for a in alarms) for subject in ("asset", "node"))))
    print_table(("Sensor", "Asset alarms", "Node alarms"), rows, "Ten made-up years of a healthy unit")
    cost(model)


if __name__ == "__main__":
    main()
