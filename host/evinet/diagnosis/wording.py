"""Probabilities and readings as people are shown them, in tables, pages and reasons alike."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from evinet.channels import channel
from evinet.gas import DESCRIPTIONS, is_transformer

if TYPE_CHECKING:
    from evinet.model import Model

NOTHING = "-"


def percent(share: float | None) -> str:
    """Never 0% or 100%: the model is not that sure of anything."""
    if share is None or share != share:
        return NOTHING
    return "<1%" if share < 0.005 else ">99%" if share >= 0.995 else f"{share:.0%}"


def number(value: float | None) -> str:
    if value is None or value != value:
        return NOTHING
    return f"{value:.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"


def amount(name: str, value: float) -> str:
    """A channel's value with its unit: `610 ppm`."""
    return f"{number(value)} {channel(name).unit}".rstrip()


def round_rate(rate: float) -> float:
    """A rate comes from two uncertain levels, and earns two digits."""
    return float(f"{rate:.2g}")


def listed(words: Sequence[str], conjunction: str = "and") -> str:
    """`a`, `a and b`, or `a, b and c`."""
    return f" {conjunction} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def describe_class(model: "Model", name: str) -> str:
    """A class with its meaning, where that is known: `D2 (high-energy discharge)`."""
    known = is_transformer(model.features) and name in DESCRIPTIONS
    return f"{name} ({DESCRIPTIONS[name]})" if known else name
