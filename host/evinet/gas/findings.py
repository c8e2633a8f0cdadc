"""Findings: what the gases suggest beside the fault's type. None lowers the condition."""

import numpy as np
from numpy.typing import NDArray

from evinet.gas.limits import Floats, RowLimits
from evinet.gas.names import ABSENT_PPM
from evinet.gas.triangles import TRIANGLE_4

FINDINGS = {
    "paper": "The carbon oxides are high, so the paper insulation may be overheating or ageing fast.",
    "stray_gassing": "The pattern fits stray gassing of the oil, which is harmless, as well as a mild fault.",
    "tap_changer_leak": "Acetylene is over twice the hydrogen, so oil may be leaking from the tap changer; "
    "that does not rule out an arc.",
    "rising": "A gas is rising by more than its measurement can explain.",
}
PAPER, RISING = list(FINDINGS).index("paper"), list(FINDINGS).index("rising")  # their columns in an array

_STRAY_ZONES = np.array([zone in ("S", "O", "undetermined") for zone in (*TRIANGLE_4.zones, None)])


def fits_stray_gassing(gases: Floats, limits: RowLimits) -> NDArray[np.bool_]:
    """Hydrogen, methane and ethane in the shares that sound oil makes, with next to none of the hot gases."""
    h2, ch4, c2h6, c2h4, c2h2 = gases.T
    cool = (c2h2 < ABSENT_PPM) & (c2h4 < np.minimum(0.1 * (h2 + ch4 + c2h6), limits.gases[:, 3, 0]))
    return cool & _STRAY_ZONES[TRIANGLE_4.codes(gases)]


def fits_tap_changer_leak(gases: Floats, limits: RowLimits) -> NDArray[np.bool_]:
    """IEC 60599's sign: hydrogen escapes from the tap changer's oil, and acetylene stays in it."""
    h2, c2h2 = gases[:, 0], gases[:, 4]
    return (c2h2 > 2 * h2) & (c2h2 > limits.gases[:, 4, 1]) & ~limits.tap_changer
