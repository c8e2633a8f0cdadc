"""Facts in an operator's words: times, labels, and what is wrong with a form."""

import re
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

from evinet.alarms.alarm import utc_time
from evinet.diagnosis.wording import NOTHING, amount, number, percent, round_rate
from evinet.gas import DESCRIPTIONS, is_transformer
from evinet.model import Model

# What is wrong with a node, by the kind of its alarm or else by its state. Nodes and alarms both use these.
NODE_LABELS = {
    "ok": "OK",
    "silent": "Silent",
    "blind": "Blind sensor",
    "twins": "Two boards, one name",
}
_RULES = {
    "greater_than_equal": ": the least is {ge}",
    "less_than_equal": ": the most is {le}",
    "int_": ": give a whole number",
    "float_": ": give a number, with a point as its decimal mark",
    "date": ": give a date, such as 2026-03-31",
    "literal_error": ": choose {expected}",
    "string_too_long": "…: the most is {max_length} characters",
}
_SPANS = ((365 * 86400, "years"), (86400, "d"), (3600, "h"), (60, "min"))


def seconds_of(moment: float | str) -> float:
    return datetime.fromisoformat(moment).timestamp() if isinstance(moment, str) else moment


def local_time(seconds: float) -> datetime:
    """On the server's clock, with no zone. A bare date, stored as midnight in UTC, keeps its day."""
    if seconds % 86400 == 0 or seconds < 0:
        return utc_time(seconds).replace(tzinfo=None)
    return datetime.fromtimestamp(seconds)


def stamp(moment: float | str) -> str:
    """Unix seconds or ISO 8601, on the server's clock. A laboratory's date has no time of day."""
    seconds = seconds_of(moment)
    return f"{local_time(seconds):%Y-%m-%d}" + f" {local_time(seconds):%H:%M}" * (seconds % 86400 != 0)


def span(seconds: float | None) -> str:
    if seconds is None:
        return NOTHING
    size, unit = next(((size, unit) for size, unit in _SPANS if seconds >= 2 * size), (1, "s"))
    return f"{max(seconds, 0) // size:.0f} {unit}"


def ago(moment: float | str | None, now: float) -> str:
    return "never" if moment is None else f"{span(now - seconds_of(moment))} ago"


def sentence(text: str) -> str:
    """An error message, which starts in lower case and has no stop, as a sentence."""
    first = text.partition(" ")[0]
    return (text[:1].upper() + text[1:] if first.isalpha() else text) + "." * (not text.endswith("."))


def meaning(name: str | None, model: Model) -> str:
    """What a transformer's class stands for, such as "high-energy discharge"."""
    return DESCRIPTIONS.get(name or "", "") if is_transformer(model.features) else ""


def label(code: str) -> str:
    """Such as "Oil change" for oil_change."""
    return code.replace("_", " ").capitalize()


def in_natural_order(name: str) -> list[str]:
    """Sorts T2 before T10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name.casefold())]


def what_is_wrong(error: Mapping[str, Any]) -> str:
    """One of pydantic's errors about an address or a form, for the person who typed it."""
    name = next((part for part in reversed(error["loc"]) if isinstance(part, str)), "a value")
    name, given = name.replace("_", " "), error.get("input")
    if error["type"] == "missing" or given in ("", None):
        return f"“{name}” is needed"
    rule = next((text for kind, text in _RULES.items() if error["type"].startswith(kind)), "")
    return f"“{name}” cannot be {str(given)[:40]}" + rule.format(**error.get("ctx", {}))


def node_label(status: str) -> str:
    return NODE_LABELS.get(status, status.capitalize())


def urgency(alarm: dict[str, Any]) -> tuple[bool, bool, bool]:
    """Sorts first what nobody has seen, then the critical, then assets before nodes."""
    return bool(alarm["acknowledged"]), alarm["severity"] != "critical", alarm["subject"] != "asset"


FILTERS: dict[str, Callable[..., object]] = {
    "percent": percent,
    "number": number,
    "stamp": stamp,
    "span": span,
    "amount": lambda value, name: amount(name, value),
    "node_label": node_label,
    "ago": ago,
    "sentence": sentence,
    "meaning": meaning,
    "label": label,
    "rate": lambda rate: "+" * (rate > 0) + number(round_rate(rate)),
}
