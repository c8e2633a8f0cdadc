"""One channel of one monitor: its noise, its level, and sudden steps.

Most readings lie between `quiet_low` and `quiet_high`, and are only appended to `recent`. All other work is
done for a reading outside that band, and at a review every few readings.
"""

from dataclasses import dataclass, field
from math import dist, hypot, inf, sqrt
from operator import sub

from evinet.alarms.rules import ASSUMED_NOISE, LEAST_RISE, LOAD_SWING, MONTH, Steps

WINDOW = 24  # the most readings that a level is the median of
_LOCAL = 5  # the fewest whose median ignores two glitches
_NOISE_MEMORY = 96  # readings
# A step must pass 6 deviations in one reading and 3.5 in the next, or 4 in three running. Normal noise does
# so less than once in a million readings: once a century, for an hourly monitor.
_STEP_Z, _SECOND_Z, _THREE_Z = 6.0, 3.5, 4.0
_MARGIN = 0.8  # of the step that counts, so that one of just that size is not lost to noise or rounding
_LAG = 3  # the readings that a step is judged over
_CLIMB_READINGS = 8  # from the middle of the base to the last reading that may confirm a step, and one more


def median(values: list[float]) -> float:
    """Of two middle values, the lower: it is one that was read, and never a glitch upwards."""
    return sorted(values)[(len(values) - 1) // 2]


def share_noise(sensors: list["Sensor"]) -> None:
    """A trace cannot show how its noise will grow with its level, but the monitor's other gases can."""
    shares = [sqrt(s.variance) / s.noise_level for s in sensors if s.noise_level]
    share = min(max(1.5 * min(shares, default=inf), LOAD_SWING / 2), 2 * ASSUMED_NOISE)
    for sensor in sensors:
        sensor.noise_share = share


@dataclass(slots=True)
class Low:
    """The last time that a sensor's level was this low."""

    time: float
    level: float


@dataclass(slots=True, eq=False)
class Sensor:
    """Values are in the channel's unit, and times in Unix seconds."""

    name: str
    steps: Steps
    recent: list[float] = field(default_factory=list)
    reviewed: int = 0  # how many of `recent` the noise has been learnt from
    since_step: int = 0  # where in `recent` the latest step is
    time: float = 0.0  # of the last of them
    quiet_low: float = inf
    quiet_high: float = -inf
    level: float = 0.0

    variance: float = 0.0
    noise_readings: int = 0  # how many readings the variance rests on
    noise_level: float = 0.0  # the level at which it was learnt
    noise_share: float = ASSUMED_NOISE  # the noise at a higher level is at most this share of that level

    unconfirmed: int = 0  # readings that may be a step up
    base: float = 0.0  # the level that they rose from
    needed: float = 0.0  # how far above it one of them must be,
    needed_by_three: float = 0.0  # or three on average

    before_fall: float = 0.0  # the level before a sudden fall,
    fall_time: float = -inf  # when that was,
    fall_expires: float = -inf  # and until when it is remembered

    lows: list[Low] = field(default_factory=list)  # see rise.py
    creeping: bool = False  # half way to a rise

    def noise(self, level: float) -> float:
        """The standard deviation of a reading. Away from where it was learnt, it changes in proportion."""
        sigma, level = sqrt(self.variance), abs(level)
        if self.steps.month and level < self.noise_level / 2:
            # Only the part that is a share of the gas shrinks. A monitor's stated accuracy is about a step.
            fixed = sqrt(max(self.variance - (self.noise_share * self.noise_level) ** 2, 0))
            return min(sigma, max(hypot(fixed, self.noise_share * level), self.steps.month / 4))
        if level <= self.noise_level:
            return sigma
        grown = sigma * level / self.noise_level if self.noise_level else inf
        return max(sigma, min(grown, self.noise_share * level))

    def is_at_rest(self) -> bool:
        """Whether noise alone may explain its last three readings."""
        return min(self.recent[-_LAG:]) < self.level + _SECOND_Z * self.noise(self.level)

    def examine(self, value: float, time: float, confirmations: int, burst_interval: float) -> float | None:
        """Take a reading from outside the quiet band. If it confirms a step up, return the new level.

        `burst_interval` is the source's interval while a burst of this channel is open, and otherwise 0.
        """
        recent = self.recent
        if not recent:
            self.level, self.noise_level, self.noise_readings = value, abs(value), 2
            self.variance = max(ASSUMED_NOISE * abs(value), self.steps.month / 8) ** 2
        elif self.unconfirmed or self._may_begin_step(value, time, burst_interval):
            self.unconfirmed += 1
        recent.append(value)
        self.time = time
        self._close_band()
        if not self.unconfirmed:
            self._open_band(self._local_level())
            return None
        rises = [reading - self.base for reading in recent[-min(self.unconfirmed, _LAG) :]]
        if self._confirmed(rises, confirmations):
            self.since_step, self.unconfirmed = len(recent) - len(rises), 0
            return self.base + max(rises)
        if rises[-1] < self.needed / 4 or self.unconfirmed > _LAG:
            self.unconfirmed = 0
        return None

    def _may_begin_step(self, value: float, time: float, burst_interval: float) -> bool:
        """Also notes a sudden fall, since the way back from one is no burst."""
        recent, base = self.recent, self._local_level()
        floor = base - self._least_fall(base)
        falling = time <= self.fall_expires and max(recent[-_LOCAL:]) - min(recent[-_LOCAL:]) > base - floor
        if min(value, recent[-1]) < floor and not falling and time != self.fall_time:
            # A fall in stages is remembered from its top. But a burst that fades is soon forgotten, or the
            # next burst would pass for the sensor's recovery.
            in_stages = not burst_interval and time - self.fall_time <= WINDOW / 2 * (time - self.time)
            self.before_fall = max(base, self.before_fall) if in_stages else base
            self.fall_time, self.fall_expires = time, time + (2.5 * burst_interval or MONTH)
        if recent[-1] < floor:
            base = recent[-1]
        step = self._step(base)
        if value - base < step / 2:
            return False
        # Allow for a healthy rise across a gap, and for a climb that is already under way.
        allowance = self.steps.drift * max(time - self.time, 0) + _CLIMB_READINGS * self._climb()
        self.base, self.needed = base, step + allowance
        self.needed_by_three = max(self._least_step(base), _THREE_Z * self.noise(base + step / 4)) + allowance
        return True

    def _climb(self) -> float:
        """The rise per reading that is already under way. One step or glitch does not count as one."""
        recent = self.recent
        if len(recent) <= _LOCAL:
            return 0.0
        lately = sorted(map(sub, recent[-_LOCAL:], recent[-_LOCAL - 1 :]))[1]
        since = len(recent) - self.since_step
        paces = [
            (median(recent[-half:]) - median(recent[-2 * half : -half])) / half
            for half in {min(since, WINDOW // 2) // 2, min(since, WINDOW) // 2}
            if half >= 2
        ]
        return max(lately, *paces, 0.0)

    def _confirmed(self, rises: list[float], confirmations: int) -> bool:
        if len(rises) < confirmations:
            return False
        sigma = self.noise(self.base + self.needed / 4)
        most, least = max(rises[-confirmations:]), min(rises[-confirmations:])
        # Gas leaves oil slowly, so a spike that loses five sixths in one reading was never there.
        allowance = self.needed - self._step(self.base)
        if most >= self.needed and least >= max(most / 6, _SECOND_Z * sigma + allowance / 2):
            return True
        needed = self.needed_by_three
        return len(rises) == _LAG and sum(rises) > _LAG * needed and min(rises) > 0.75 * needed

    def _local_level(self) -> float:
        """The median of the last few readings, or the steadier `level` if it agrees and does not lag."""
        local = median(self.recent[max(self.since_step, len(self.recent) - _LOCAL) :])
        agree = abs(local - self.level) < 1.5 * sqrt(self.variance)
        return self.level if agree and (local < self.level or not self.creeping) else local

    def _least_step(self, base: float) -> float:
        return max(_MARGIN * self.steps.month, LOAD_SWING * abs(base))

    def _step(self, base: float) -> float:
        return max(self._least_step(base), _STEP_Z * self.noise(base))

    def _least_fall(self, base: float) -> float:
        return min(self._step(base) / 2, max(_THREE_Z * self.noise(base), LEAST_RISE * abs(base)))

    def _open_band(self, base: float) -> None:
        """Any step up leaves the band. It stays closed while the last reading is outside it."""
        low, high = base - self._least_fall(base), base + self._step(base) / 2
        if low <= self.recent[-1] <= high:
            self.quiet_low, self.quiet_high = low, high

    def _close_band(self) -> None:
        """Have the next reading examined, whatever it is."""
        self.quiet_low, self.quiet_high = inf, -inf

    def assume_degassed(self, share: float, time: float) -> None:
        """Expect no more than this share of the last reading, since the other gases fell."""
        self.before_fall = max(self.level, self.before_fall if time <= self.fall_expires else 0)
        self.time, self.fall_time, self.fall_expires = time, time, time + MONTH
        self._close_band()
        if self.unconfirmed:  # a step that is not yet confirmed falls with the rest
            self.base *= share
            return
        self.level = share * min(self.recent[-1], self._local_level())
        self.recent, self.reviewed, self.since_step = [self.level], 1, 0

    def restart(self, time: float) -> None:
        """Begin again from the last reading, since the noise was learnt from repeats."""
        last = self.recent[-1]
        self.recent, self.reviewed, self.since_step, self.unconfirmed = [], 0, 0, 0
        self.examine(last, time, 1, 0)

    def review(self, window: int) -> int:
        """Learn from the readings since the last review. Return how many readings `level` now rests on."""
        recent = self.recent
        count = min(window, len(recent) - self.since_step)
        self.level = level = median(recent[-count:])
        if lag := min(_LAG, len(recent) - 1, window):
            first = max(self.reviewed, lag)
            self._learn_noise(recent[first:], recent[first - lag : -lag])
        before = self.before_fall
        if self.fall_expires > -inf and min(level, *recent[-_LOCAL:]) > before - self._least_fall(before):
            self.fall_expires = -inf
        if (surplus := len(recent) - WINDOW) > 0:
            del recent[:surplus]
            self.since_step = max(self.since_step - surplus, 0)
        self.reviewed = len(recent)
        if not self.quiet_low < level < self.quiet_high or self.noise_readings < _NOISE_MEMORY:
            self._close_band()
        return count

    def _learn_noise(self, latest: list[float], earlier: list[float]) -> None:
        """Differences over a few readings have twice the variance of the noise, quick wander included."""
        count, squares = len(latest), dist(latest, earlier) ** 2
        variance = self.noise(self.level) ** 2
        # A glitch or a step counts as three deviations; a sensor that never moved can still turn noisy.
        cap = max(18 * variance, (self.steps.month / 3) ** 2) or inf
        if squares > cap + 2 * count * variance:
            squares = sum([min(step * step, cap) for step in map(sub, latest, earlier)])
        weight = self.noise_readings
        if squares < count * variance / 8:
            weight //= 2  # far quieter than was thought: forget the old estimate sooner
        self.variance = (weight * variance + squares / 2) / (weight + count)
        self.noise_readings = min(weight + count, _NOISE_MEMORY)
        self.noise_level = abs(self.level)
