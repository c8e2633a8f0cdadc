"""The units in which tables give dissolved gases."""

import re
from typing import NamedTuple

from evinet.tables.cells import Cell, folded
from evinet.tables.notes import Choice


class Unit(NamedTuple):
    label: str
    ppm: float  # in one of it
    pattern: re.Pattern[str]


_BY_VOLUME = r"(?:by vol(?:ume)?|en volumen?|em volume|vol(?:umen?)?|v/v|об)\b\.?"
UNITS = {
    "ppm": Unit(
        "ppm",
        1.0,
        re.compile(r"ppm ?(?:v/v|v|vol)?(?![a-z])|(?<![a-z])(?:[μu]l ?/ ?l|ml ?/ ?m3|[μu]mol ?/ ?mol)"),
    ),
    "percent": Unit(
        "% by volume",
        1e4,
        re.compile(rf"(?:%|per ?cent) ?\(?{_BY_VOLUME}|(?<![a-z]){_BY_VOLUME}[ -]?(?:%|per ?cent|prozent)"),
    ),
    "ppb": Unit("ppb", 1e-3, re.compile(r"(?<![a-z])(?:ppbv?|nl ?/ ?l)(?![a-z])")),
    "ml/l": Unit("mL/L", 1e3, re.compile(r"(?<![a-z])ml ?/ ?l(?![a-z])")),
}
# A bare % may be by volume of the oil, or each gas's share of the gases, which says nothing of its level.
BARE_PERCENT = "%"
BY_VOLUME = Choice("The gases are in % by volume of the oil", "unit", "percent")
IN_PPM = Choice("The gases are in ppm", "unit", "ppm")

PER_TIME = (
    r"(?:/|\b(?:per|pro|par|por) ) ?\d* ?(?:d|days?|h|hrs?|hours?|w|wk|week|mo|month|y|yr|year|a|"
    r"tag|woche|monat|jahr|j|jour|mois|an|dia|mes|ano|天|月|сут\w*)\b"
)
_RATE = rf"(?:ppm|[μu]l/l)v? ?{PER_TIME}"
_OTHER_UNIT = re.compile(rf"^\D*%|\bppb|\bm[gl]/(?:l|kg)\b|{_RATE}")
_IN_PERCENT = re.compile(r"(?:\b(?:in|en|em|units?:?|einheit:?) |\()(?:%|per ?cent)")
_ABOUT_SOMETHING_ELSE = re.compile(
    r"\d ?(?:%|ppb|vol|ml)|\b(?:total|tdcg|tcg|load|humidity|saturation|moisture|water|uncertainty|accuracy|"
    r"furans?|pcbs?|[on]2|oxygen|nitrogen)\b"
)


def unit_named(text: str) -> str | None:
    """The key in `UNITS` of the unit that folded text names anywhere."""
    return next((name for name, unit in UNITS.items() if unit.pattern.search(text)), None)


def unit_of(cell: Cell) -> str | None:
    """The key in `UNITS`, if the cell is that unit and no more."""
    text = re.sub(r"[()\[\]]", "", folded(cell)).strip()
    return next((name for name, unit in UNITS.items() if unit.pattern.fullmatch(text)), None)


def is_unit(cell: Cell) -> bool:
    """Whether the cell is only a unit of concentration or of its rise, as in a row of units."""
    amount = re.sub(f"{PER_TIME}$", "", folded(cell).strip("()[] "))
    return bool(unit_of(amount) or re.fullmatch(r"%|mg/(l|kg)", amount))


def names_other_unit(cell: Cell) -> bool:
    """Whether a heading over a group of columns says that they are not in ppm, as `Share (%)` does."""
    text = folded(cell)
    return bool(_OTHER_UNIT.search(text)) and unit_named(re.sub(_RATE, "", text)) != "ppm"


def unit_in_remark(remark: str) -> str | None:
    """The unit that a title or footnote gives for the gases: a key in `UNITS`, or `BARE_PERCENT`."""
    text = folded(remark)
    unit = unit_named(text) or (BARE_PERCENT if _IN_PERCENT.search(text) else None)
    return None if unit != "ppm" and _ABOUT_SOMETHING_ELSE.search(text) else unit
