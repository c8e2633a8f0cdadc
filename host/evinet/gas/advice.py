"""What to say about a transformer, and what to do. The actions are common practice, and no guide's."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from evinet.assets import ACT, INVESTIGATE, NORMAL, WATCH, Asset
from evinet.gas.limits import SCORE_LIMITS, Floats, RowLimits, pick
from evinet.gas.methods import METHOD_TITLES, ZONE_DESCRIPTIONS
from evinet.gas.names import GASES
from evinet.gas.triangles import TRIANGLE_2, TRIANGLE_3

_TELLING_SHARE = 0.2  # a gas matters if it has this share of a raised score

_BY_CONDITION = {
    NORMAL: "Keep to routine sampling.",
    WATCH: "Keep in service, and sample more often.",
    INVESTIGATE: "Resample to confirm, and review recent load and events.",
    ACT: "Resample at once. If it is confirmed, reduce the load or take the unit out of service.",
}
_OLD_GAS = "Resample, and find out whether the cause was repaired; if it was, degas the oil."
_BY_FAULT = {
    "PD": "Test for partial discharge, and check the oil's moisture.",
    "D1": "Look for sparking at loose connections, shields and the core earth.",
    "D2": "Check the protection's records, and test the windings' ratio, resistance and insulation.",
    "T1": "Check the loading and the cooling.",
    "T2": "Check the cooling, the contacts and the winding resistance.",
    "T3": "Check the contacts, the winding resistance and the core's insulation.",
}
_MAKE_ACETYLENE = ("D1", "D2", "T3")
_FOR_ACETYLENE = "Acetylene takes a spark or great heat, so look for sparking and for a hot joint."
_BY_FINDING = {
    "paper": "Test the oil for furans.",
    "tap_changer_leak": "Compare with a sample from the tap changer.",
}


def action_for(
    asset: Asset,
    condition: int,
    fault: str | None,
    gases: Collection[str],
    findings: Collection[str],
    flat: bool = False,
) -> str:
    """`gases` are those that matter, and `flat` says that they have not risen for years."""
    steps = [_OLD_GAS if flat and condition == ACT else _BY_CONDITION[condition]]
    if condition >= INVESTIGATE and asset.compartment == "tap_changer":
        steps.append("Inspect the tap changer's contacts.")
    elif condition >= INVESTIGATE:
        if "c2h2" in gases and fault not in _MAKE_ACETYLENE:
            steps.append(_FOR_ACETYLENE)
        if fault in _BY_FAULT:
            steps.append(_BY_FAULT[fault])
    return " ".join(steps + [step for finding, step in _BY_FINDING.items() if finding in findings])


def telling_gases(
    channels: tuple[str, ...], values: Floats, limits: RowLimits
) -> tuple[Floats, NDArray[np.bool_]]:
    """For `values` (rows, channels): how much each channel weighs in its row's condition, and whether it
    matters."""
    gases = pick(channels, values, GASES)
    points = np.fmax(limits.points(gases), SCORE_LIMITS[0] * (gases > limits.gases[..., 0]))
    in_triangle = gases * [gas in TRIANGLE_2.gases for gas in GASES]
    weight = np.nan_to_num(pick(GASES, np.where(limits.tap_changer[:, None], in_triangle, points), channels))
    total = weight.sum(axis=1, keepdims=True)
    return weight, (total >= SCORE_LIMITS[0]) & (weight > _TELLING_SHARE * total)


def zone_sentences(asset: Asset, gases: Floats, are_raised: bool) -> list[str]:
    """The zone of a tap changer or an ester, unless it names a fault from gases that are not raised."""
    if asset.compartment == "tap_changer":
        method, triangle = "duval_triangle_2", TRIANGLE_2
    elif asset.fluid in TRIANGLE_3:
        method, triangle = "duval_triangle_3", TRIANGLE_3[asset.fluid]
    else:
        return []
    zone = (*triangle.zones, "")[triangle.codes(gases[None])[0]]
    is_telling = zone == "N" or (zone and are_raised)
    return [f"{METHOD_TITLES[method]} gives {zone}: {ZONE_DESCRIPTIONS[zone]}."] if is_telling else []


def why_the_model_does_not_apply(asset: Asset) -> str:
    """Empty for mineral oil in a main tank, which the model was fitted on."""
    if asset.compartment == "tap_changer":
        return "the model does not apply to a tap changer, so Duval triangle 2 is used"
    if asset.fluid == "silicone":
        return "the model does not apply to silicone, so no type is named and the limits are mineral oil's"
    if asset.fluid != "mineral":
        return "the model does not apply to an ester, so its own limits and Duval triangle 3 are used"
    return ""
