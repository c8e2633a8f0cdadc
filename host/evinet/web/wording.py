"""Facts in an operator's words: numbers, times, and how an asset stands and why."""

from collections.abc import Callable
from datetime import datetime
from typing import Any, NamedTuple

from evinet.diagnosis.wording import NOTHING, number, percent
from evinet.fleet.queries import AssetSummary
from evinet.gas import DESCRIPTIONS
from evinet.model import Model

STANDINGS = {
    "critical": "Critical",
    "warning": "Warning",
    "suspect": "Suspect",
    "unknown": "Unknown",
    "clear": "No alarm",
}
_SPANS = ((86400, "d"), (3600, "h"), (60, "min"))


class Standing(NamedTuple):
    key: str  # of STANDINGS
    why: list[str]


def seconds_of(moment: float | str) -> float:
    return datetime.fromisoformat(moment).timestamp() if isinstance(moment, str) else moment


def stamp(moment: float | str) -> str:
    """Unix seconds or ISO 8601, on the server's clock."""
    return f"{datetime.fromtimestamp(seconds_of(moment)):%Y-%m-%d %H:%M}"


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
    return DESCRIPTIONS.get(name or "", "") if model.is_gas else ""


def urgency(alarm: dict[str, Any]) -> tuple[bool, bool, bool]:
    """Sorts first what nobody has seen, then the critical, then assets before nodes."""
    return bool(alarm["acknowledged"]), alarm["severity"] != "critical", alarm["subject"] != "asset"


def standing_key(asset: AssetSummary, model: Model) -> str:
    if asset.severity:
        return asset.severity
    if asset.diagnosis is None:
        return "unknown"
    faulty = model.normal is not None and asset.diagnosis != model.normal
    return "suspect" if faulty or asset.outvoted_fault or asset.disputed else "clear"


def standing(asset: AssetSummary, model: Model, alarms: list[dict[str, Any]]) -> Standing:
    """`alarms` are the asset's open ones, its nodes' included."""
    key = standing_key(asset, model)
    why = []
    if own := [alarm for alarm in alarms if alarm["subject"] == "asset"]:
        worst = min(own, key=lambda alarm: (alarm["severity"] != "critical", alarm["raised"]))
        why += [worst["reasons"][0]] + ["It has got worse since."] * (len(worst["reasons"]) > 1)
        why += [f"{len(own)} alarms are open."] * (len(own) > 1)
    if asset.diagnosis is None:
        why.append("No fresh evidence." if asset.time else "No reading has come yet.")
    elif key == "suspect" and asset.diagnosis != model.normal and model.normal:
        why.append("The readings suggest a fault, which has raised no alarm so far.")
    for applies, text in (
        (asset.disputed, "The nodes disagree."),
        (asset.outvoted_fault, "An outvoted node sees a fault."),
        (asset.novel and asset.diagnosis, "Unlike any training case."),
        (asset.distrusted, f"Distrusted: {', '.join(asset.distrusted)}."),
    ):
        why += [text] * bool(applies)
    for kind in sorted({alarm["kind"] for alarm in alarms if alarm["node"]}):
        names = sorted(alarm["node"] for alarm in alarms if alarm["kind"] == kind)
        why.append(f"{kind.capitalize()}: {', '.join(names)}.")
    return Standing(key, why)


FILTERS: dict[str, Callable[..., object]] = {
    "percent": percent,
    "number": number,
    "stamp": stamp,
    "span": span,
    "ago": ago,
    "sentence": sentence,
    "meaning": meaning,
    "standing": STANDINGS.__getitem__,
}
