"""One node's sensors on one transformer's oil, through the whole of a scenario."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from evisim.periods import DAY_S, YEAR_S, Period, period_of, random_periods
from evisim.scenarios.schema import Nodes, SensorFailure
from evisim.sensors import FAILURE_KINDS, FailureKind, Floats, add_noise, distort
from evisim.transformers import Oil


class _Failure(NamedTuple):
    start_s: float
    end_s: float
    kind: FailureKind
    frozen: Floats  # these two are as `distort` takes them
    draws: Floats


class Monitor:
    """Gives a value for each of `channels`, of which it has sensors for those in `measured`.

    Its sensors fail as `planned`, and also by chance, as the settings say.
    """

    def __init__(
        self,
        oil: Oil,
        channels: Sequence[str],
        measured: Sequence[str],
        settings: Nodes,
        planned: Iterable[SensorFailure],
        end_s: float,
        rng: np.random.Generator,
    ) -> None:
        self._oil, self._settings, self._rng = oil, settings, rng
        self._columns = np.array([oil.channels.index(name) for name in channels])
        self._sensitivity = np.where(np.isin(channels, measured), 1.0, np.nan)
        self._limits = np.array([settings.detection_limit_ppm.get(name, -np.inf) for name in channels])
        self._failures = [self._failure(period_of(event), event.kind) for event in planned]
        for period in random_periods(settings.failures_per_year, settings.failure_days * 24, end_s, rng):
            self._failures.append(self._failure(period, FAILURE_KINDS[rng.integers(len(FAILURE_KINDS))]))

    def _failure(self, period: Period, kind: FailureKind) -> _Failure:
        frozen = self._sound_reading(period.start_s)
        return _Failure(period.start_s, period.end_s, kind, frozen, self._rng.random(len(frozen)))

    def _sound_reading(self, time_s: float) -> Floats:
        true_levels = self._oil.at(max(time_s, 0) / DAY_S)[self._columns]
        return add_noise(true_levels, self._settings.noise, self._rng) * self._sensitivity

    def read(self, time_s: float) -> Floats:
        """NaN is not measured. A value below its detection limit reads as zero."""
        values = self._sound_reading(time_s)
        for start_s, end_s, kind, frozen, draws in self._failures:
            if start_s <= time_s < end_s:
                values = distort(kind, values, frozen, draws, self._rng, (time_s - start_s) / YEAR_S)
        values[values < self._limits] = 0
        if self._rng.random() < self._settings.failed_reads:
            values[:] = np.nan
        return values
