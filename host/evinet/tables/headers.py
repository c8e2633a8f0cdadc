"""Which channel a column's heading names, and in what unit. The channels' names come from `CHANNELS`."""

import re
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from evinet.channels import CHANNELS, Channel
from evinet.tables.cells import folded, text_of, words_of
from evinet.tables.units import BARE_PERCENT, PER_TIME, UNITS, unit_named


class Fit(IntEnum):
    """How well a heading suits a channel."""

    NONE = 0  # it names another quantity, as `H2 rate` does
    CONVERTED = 1  # in another unit: `H2 (% vol)`
    QUALIFIED = 2  # with other words: `MAIN: Methane`
    PLAIN = 3


class Heading(NamedTuple):
    channel: str
    fit: Fit
    unit: str | None = None  # of a gas, if the heading gives it: a key in `UNITS`, or `BARE_PERCENT`


def _spellings(channel: Channel) -> str:
    """A pattern for all that a channel is called. A formula may have gaps in it, as `C2 H4` has."""
    parts = (re.findall(r"\d+|[^\W\d_]+", folded(text)) for text in (channel.name, channel.title))
    return "|".join([*(" ?".join(each) for each in parts), *map(folded, channel.headings)])


_EDGE = "a-z0-9а-я"
# The longer names are tried first, so that `CO 2` is not taken for CO.
_ANY_CHANNEL = "|".join(
    f"(?P<{name}>{_spellings(CHANNELS[name])})" for name in sorted(CHANNELS, key=len, reverse=True)
)
_CHANNEL = re.compile(rf"(?<![{_EDGE}])(?:{_ANY_CHANNEL})(?![{_EDGE}])")
_OTHER_COMPOUNDS = re.compile(folded("[炭硫]化水素|[탄황]화수소"))  # hydrocarbons and hydrogen sulphide
_CYRILLIC_FORMULA = re.compile(r"(?<![а-я])[снo0-9choо]+(?![а-я])")
_TO_LATIN = str.maketrans("сно", "cho")
_PLAIN_WORDS = re.compile(
    r"dissolved|gas|in|oil|conc|concentration|content|value|level|result|dga|avg|smp|kf|含量"
)
# Other ways to write a unit that is not a gas's.
_UNIT_SPELLINGS = {
    "": r"[(\[].*[)\]]|%|\b(?:pct|[mk]va|[mk]w|a|amps|pu)\b",
    "ppm": r"ppm ?(?:w/w|wt?)?|mg ?/ ?kg",
    "°C": r"(?:°|o|deg(?:rees?)? ?|\b)c\b",
}
# Beside a channel's name, these make the column something else than its level.
_OTHER_QUANTITY = re.compile(
    rf"[δ∆+]|{PER_TIME}|/ ?(?:l|kg|thc)\b|速率|比|注意值|"
    r"\b(?:ratio|rate|roc|delta|diff|change|rise|increase|trend|slope|per|percentage|share|fraction|std|"
    r"limits?|threshold|alarm|caution|warning|status|flag|lod|loq|error|uncertainty|log|log10|ln|norm|"
    r"normali[sz]ed|scaled|total|sum|tdcg|tcg|mg|o|s|sul(?:f|ph)ide|temp|temperature|pressure|"
    r"prev|previous|baseline|gassing|[mr]?dl|grenzwert|vorwert|anstieg|limite|tasa|taxa|taux)\b"
)
_PERCENT = re.compile(r"%|\b(?:pct|percent)\b")


def _tidied(heading: str) -> str:
    text = folded(re.sub(r"(?<=[a-z]{3})(?=[A-Z])", " ", heading[:300])).replace("_", " ")
    text = re.sub(r"\.\d$", "", text)  # pandas writes a second `H2` as `H2.1`
    text = _CYRILLIC_FORMULA.sub(lambda word: word[0].translate(_TO_LATIN), text)
    return re.sub("[δ∆]", " delta ", _OTHER_COMPOUNDS.sub(" ", text))


@lru_cache(maxsize=4096)
def channel_heading(heading: str) -> Heading | None:
    """The one known channel that a heading names. None if it names none (`H2S`) or several (`CH4_H2`)."""
    text = _tidied(heading)
    unit = unit_named(text)
    without_unit = UNITS[unit].pattern.sub(" ", text) if unit else text
    names = {str(match.lastgroup) for match in _CHANNEL.finditer(without_unit)}
    if len(names) != 1:
        return None
    channel = CHANNELS[names.pop()]
    if not channel.is_gas:
        return Heading(channel.name, _fit_of_other(channel, text))
    rest = _CHANNEL.sub(" ", without_unit)
    if _OTHER_QUANTITY.search(rest):
        return Heading(channel.name, Fit.NONE)
    if _PERCENT.search(rest):
        return Heading(channel.name, Fit.NONE, None if unit else BARE_PERCENT)
    if unit not in (None, "ppm"):
        return Heading(channel.name, Fit.CONVERTED, unit)
    return Heading(channel.name, Fit.PLAIN if _is_plain(rest) else Fit.QUALIFIED, unit)


def _fit_of_other(channel: Channel, text: str) -> Fit:
    """Words like "load" and "water" turn up in many headings, so little else may stand beside them."""
    unit = _UNIT_SPELLINGS.get(channel.unit) or re.escape(folded(channel.unit))
    prefix, _, rest = text.rpartition(":")
    rest = re.sub(unit, " ", rest)
    if not _CHANNEL.search(rest) or "%" in rest or not _is_plain(_CHANNEL.sub(" ", rest)):
        return Fit.NONE
    return Fit.QUALIFIED if prefix else Fit.PLAIN


def _is_plain(rest: str) -> bool:
    return all(map(_PLAIN_WORDS.fullmatch, words_of(rest)))


def gas_heading(heading: str) -> Heading | None:
    """As `channel_heading`, for gases alone."""
    named = channel_heading(heading)
    return named if named and CHANNELS[named.channel].is_gas else None


def names_a_gas(text: str) -> bool:
    """Whether any gas is named at all, also in a ratio."""
    return any(CHANNELS[str(match.lastgroup)].is_gas for match in _CHANNEL.finditer(_tidied(text)))


def names_other_quantity(heading: str) -> bool:
    """Whether a heading says limit, rate, previous or the like."""
    return bool(_OTHER_QUANTITY.search(_tidied(heading)))


def channel_fit(name: str, heading: str) -> Fit:
    """How well a heading suits a channel, which may be one of the user's own."""
    named = channel_heading(heading)
    return named.fit if named and named.channel == name else name_fit(name, heading)


def name_fit(name: str, heading: str) -> Fit:
    """Plain for the very name, and qualified for another spelling of it."""
    if text_of(name) == heading:
        return Fit.PLAIN
    letters = letters_of(name)
    return Fit.QUALIFIED if letters and letters == letters_of(heading) else Fit.NONE


def letters_of(text: str) -> str:
    return "".join(words_of(text))
