"""What the alarms know of an asset before any reading: how large a change must be to count."""

from dataclasses import dataclass, replace

from evinet.assets import Asset
from evinet.gas import GASES, TYPICAL_YEARLY_RISE, is_transformer, limits_for, steps_for
from evinet.gas.names import PAPER_GASES
from evinet.model import Model

DAY = 86400.0
MONTH = 30 * DAY
YEAR = 365.25 * DAY

# Laboratories differ by 10 to 20%. A sensor is taken to have 15% noise until it has shown its own, and a rise
# under 20% may be no more than a change of load or of calibration.
ASSUMED_NOISE = 0.15
LEAST_RISE = 0.2
# Load and temperature move a level by this share within hours.
LOAD_SWING = 0.1

# IEEE C57.104 counts any rise of acetylene. We count what a monitor can tell: 2 ppm is its stated accuracy.
_LEAST_STEP_PPM = 2.0


@dataclass(frozen=True, slots=True)
class Steps:
    """The changes of one channel that count, in its unit. With the defaults, only its noise decides."""

    month: float = 0.0  # a rise worth attention if it comes within a month
    year: float = 0.0  # the same, within a year
    drift: float = 0.0  # how fast it may rise in a healthy asset, each second
    bursts: bool = False  # whether a sudden jump is a sign of a discharge
    only_above: float | None = None  # the level under which no rise counts


@dataclass(frozen=True, slots=True)
class Rules:
    """`steps` has the channels that are watched for bursts and rises."""

    asset: Asset
    steps: dict[str, Steps]
    features: tuple[str, ...]  # the model's

    @classmethod
    def of(cls, asset: Asset, model: Model) -> "Rules":
        if not is_transformer(model.features):
            return cls(asset, {name: Steps() for name in model.features}, model.features)
        if asset.compartment == "tap_changer":  # it makes gas whenever it switches
            return cls(asset, {}, model.features)
        # The guide has a smaller step for a breathing unit than for a sealed one. Within a month, the smaller
        # counts unless the unit is known to be sealed.
        month, year = (steps_for(replace(asset, sealed=sealed)) for sealed in (bool(asset.sealed), True))
        steps = {
            gas: Steps(
                month=max(month[gas], _LEAST_STEP_PPM),
                year=max(year[gas], _LEAST_STEP_PPM),
                drift=TYPICAL_YEARLY_RISE[gas] / YEAR,
                bursts=gas in ("h2", "c2h2"),
            )
            for gas in GASES
            if (gas, asset.fluid) != ("c2h6", "natural_ester")  # which makes ethane without any fault
        }
        limits = limits_for(asset)
        # All paper makes the carbon oxides as it ages, so only a fast rise beyond the limit counts.
        for gas in PAPER_GASES:
            limit = limits[gas].watch or 0.0
            steps[gas] = Steps(month[gas], limit / 2, TYPICAL_YEARLY_RISE[gas] / YEAR, only_above=limit)
        return cls(asset, steps, model.features)


def same_incident(interval: float) -> float:
    """How far apart two sightings of one incident may be: nodes and gases confirm it a few readings apart."""
    return min(6 * interval, max(1.5 * interval, 2 * DAY))
