"""The gases and the fault classes, as the code and as people call them."""

from collections.abc import Sequence

GASES = ("h2", "ch4", "c2h6", "c2h4", "c2h2")
PAPER_GASES = ("co", "co2")

# Not evidence for the model, but the IEEE status and Doernenburg's gate use them where a table has them.
OTHER_GASES = ("co", "co2", "o2", "n2")

CLASSES = ("Normal", "PD", "D1", "D2", "T1", "T2", "T3")
DESCRIPTIONS = {
    "Normal": "no fault",
    "PD": "partial discharge",
    "D1": "low-energy discharge",
    "D2": "high-energy discharge",
    "T1": "thermal fault below 300 °C",
    "T2": "thermal fault, 300 to 700 °C",
    "T3": "thermal fault above 700 °C",
}

ABSENT_PPM = 0.5  # a gas below this was measured as absent

# Upper limits of condition 1 in the 2008 edition of IEEE C57.104, which are also Doernenburg's L1.
NORMAL_LIMITS_PPM = (100.0, 120.0, 65.0, 50.0, 1.0)


def is_transformer(features: Sequence[str]) -> bool:
    """Whether a model with these features is of a transformer: it reads at least one of the five gases."""
    return any(gas in features for gas in GASES)
