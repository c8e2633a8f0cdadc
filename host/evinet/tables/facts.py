"""What a cell says of an asset's compartment, fluid and so on. Each gives None if it is not understood."""

import re
from collections.abc import Callable, Mapping
from typing import TypeVar

from evinet.assets import Compartment, Fluid
from evinet.channels import Channel
from evinet.tables.cells import Cell, folded, words_of
from evinet.tables.dates import readings_of
from evinet.tables.numbers import is_number

_Meaning = TypeVar("_Meaning")

AGE = Channel("age", "Age", "age", "years", 0.0, 200.0)  # no measurement, but it is read as one is

_TAP_CHANGER = (
    r"o?ltc|olct|tap ?changer|on load tap|diverter|selector|stufenschalter|lastumschalter|"
    r"cambiador|conmutador|comutador|regleur|changeur|рпн|分接开关"
)
_COMPARTMENTS: dict[Compartment, str] = {
    "tap_changer": rf"{_TAP_CHANGER}|sel|div|tc",
    "main_tank": r"main ?(tank)?|^tank$|mt|trn|transformer|xfmr|(haupt)?kessel|cuba|cuve|principal|本体|"
    r"top|bottom|middle|drain|valve",
}
_FLUIDS: dict[Fluid, str] = {  # the first that fits is meant
    "natural_ester": r"natur[ae]le?|naturlich\w*|vegetable|vegetale?|"
    r"fr ?3|biotemp|midel en|soy\w*|rapeseed|ne",
    "synthetic_ester": r"synth\w* ester|ester (synth|sint)\w*|midel( 7131)?|envirotemp 200|se",
    "silicone": r"sili[ck]on[ea]?|sil",
    "mineral": r"mineral\w*|min|mo|nytro|diala|naphthenic|paraffinic|(un)?inhibited|^oil$",
}
_YES_OR_NO = {True: "^(yes|y|true|1|x|ja|si|sim|oui)$", False: "^(no|n|false|0|nein|nao|non)$"}
_PRESERVATIONS = {  # the first that fits is meant
    False: r"(not|non|un) ?sealed|(?<!non )(?<!not )(free ?)?breath(ing|er|es)|open|atmend",
    True: r"sealed|hermetic\w*|hermetisch|nitrogen|n2|blanket(ed)?|"
    r"membrane|bladder|air ?(cell|bag)|no[nt] breathing",
}


def _meaning(cell: Cell, patterns: Mapping[_Meaning, str]) -> _Meaning | None:
    words = " ".join(words_of(cell))
    return next((key for key, pattern in patterns.items() if re.search(rf"\b(?:{pattern})\b", words)), None)


def compartment_of(cell: Cell) -> Compartment | None:
    return _meaning(cell, _COMPARTMENTS)


def names_tap_changer(cell: Cell) -> bool:
    """Whether a type or a compartment says tap changer."""
    words = " ".join(words_of(cell))
    return bool(re.search(rf"\b(?:{_TAP_CHANGER})\b", words)) and not re.search(
        r"\b(with(out)?|no|main)\b", words
    )


def is_tap_changers_name(name: str) -> bool:
    """Whether the name is a unit's and then the word, as `T1 OLTC` is.

    A tap changer's limits are far higher than a main tank's, so the word alone is not enough.
    """
    words = " ".join(words_of(name))
    return bool(re.fullmatch(rf".*\d\w? (?:{_TAP_CHANGER})", words)) and names_tap_changer(name)


def fluid_of(cell: Cell) -> Fluid | None:
    return _meaning(cell, _FLUIDS)


def sealed_of(cell: Cell) -> bool | None:
    """Under a heading like "Sealed" or "Preservation"."""
    said = _meaning(cell, _YES_OR_NO)
    return _meaning(cell, _PRESERVATIONS) if said is None else said


def sealed_of_breathing(cell: Cell) -> bool | None:
    """Under a heading like "Breathing", where yes means that it is not sealed."""
    said = _meaning(cell, _YES_OR_NO)
    return _meaning(cell, _PRESERVATIONS) if said is None else not said


def year_of(cell: Cell) -> int | None:
    if match := re.fullmatch(r"(?:\d\d?[-/.])?((?:19|20)\d\d)(?:-\d\d|[.,]0{1,2})?", folded(cell)):
        return int(match[1])
    moment = None if is_number(cell) else next(filter(None, readings_of(cell)), None)
    return moment.year if moment else None


def rating_of(cell: Cell, heading: str = "") -> float | None:
    """In MVA, unless the cell or the heading says kVA. Of ratings like `30/40/50`, the highest."""
    match = re.fullmatch(r"(?:[\d.,]+ ?/ ?)*(\d{1,7}(?:[.,]\d{1,3})?) ?([mk]va)?", folded(cell))
    if not match:
        return None
    if match[2] == "kva" or (not match[2] and "kva" in folded(heading)):
        return float(re.sub(r"[.,](?=\d{3})", "", match[1]).replace(",", ".")) / 1000 or None
    return float(match[1].replace(",", ".")) or None


FACT_READERS: dict[str, Callable[[Cell], object]] = {
    "compartment": compartment_of,
    "apparatus": lambda cell: names_tap_changer(cell) or None,
    "fluid": fluid_of,
    "sealed": sealed_of,
    "breathing": sealed_of_breathing,
    "year": year_of,
    "rating": rating_of,
}
