"""What a fit produces, and a model file holds."""

from dataclasses import dataclass

from evinet.model.calibration import Calibration
from evinet.model.profile import Profile
from evinet.model.views import Scales, View

VERSION = 2


@dataclass(frozen=True, eq=False)
class Parameters:
    classes: tuple[str, ...]
    frame: tuple[str, ...]  # the classes that the masses speak of: all of them, or the faults alone
    features: tuple[str, ...]
    normal: str | None  # the healthy class, if there is one
    scales: Scales
    views: tuple[View, ...]
    calibration: Calibration
    risk_limit: float  # the healthy class is diagnosed only below this probability of a fault
    profile: Profile
    version: int = VERSION  # of the file. A model keeps its own, because its id is a hash of that file
