"""What to do about a transformer, in words. The guides leave this to judgement: these are common practice."""

from collections.abc import Collection

from evinet.assets import ACT, INVESTIGATE, NORMAL, WATCH, Asset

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
_BY_FINDING = {
    "paper": "Test the oil for furans.",
    "tap_changer_leak": "Compare with a sample from the tap changer.",
}


def action_for(asset: Asset, condition: int, fault: str | None, findings: Collection[str], flat: bool) -> str:
    steps = [_OLD_GAS if flat and condition == ACT else _BY_CONDITION[condition]]
    if condition >= INVESTIGATE and asset.compartment == "tap_changer":
        steps.append("Inspect the tap changer's contacts.")
    elif condition >= INVESTIGATE and fault in _BY_FAULT:
        steps.append(_BY_FAULT[fault])
    return " ".join(steps + [step for finding, step in _BY_FINDING.items() if finding in findings])


def why_the_model_does_not_apply(asset: Asset) -> str:
    """Empty for mineral oil in a main tank, which the model was fitted on."""
    if asset.compartment == "tap_changer":
        return "the model does not apply to a tap changer, so Duval triangle 2 is used"
    if asset.fluid == "silicone":
        return "the model does not apply to silicone, so no type is named and the limits are mineral oil's"
    if asset.fluid != "mineral":
        return "the model does not apply to an ester, so its own limits and Duval triangle 3 are used"
    return ""
