"""Diagnoses as columns of text, in the same words on the terminal, in the report and in exports."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from evinet.assets import CONDITIONS, NORMAL, UNKNOWN
from evinet.channels import channel
from evinet.diagnosis import Diagnoses, cautions
from evinet.diagnosis.cautioning import is_missing
from evinet.diagnosis.wording import NOTHING, describe_class, number, percent
from evinet.gas import FINDINGS, GASES, is_transformer
from evinet.gas.methods import main_triangle_zones
from evinet.gas.names import PAPER_GASES
from evinet.model import Model

Column = tuple[str, list[str]]  # a heading and its cells

# As people see them, the worst first. A row that lacks a gas is never shown as plain normal.
_SHOWN_CONDITIONS = ("act", "investigate", "watch", "unknown", "normal?", "normal")


def _lacks_a_gas(diagnoses: Diagnoses) -> NDArray[np.bool_]:
    return (diagnoses.condition == NORMAL) & is_missing(diagnoses).any(axis=1)


def condition_names(diagnoses: Diagnoses) -> list[str]:
    names = np.array([*CONDITIONS, "unknown"], object)[diagnoses.condition]
    names[_lacks_a_gas(diagnoses)] = "normal?"
    return list(names)


def diagnosis_names(diagnoses: Diagnoses) -> list[str]:
    names = np.array([*diagnoses.classes, "no type"], object)[diagnoses.diagnosis]
    names[diagnoses.condition == UNKNOWN] = "Unknown"
    names[_lacks_a_gas(diagnoses) & (diagnoses.diagnosis == diagnoses.normal)] += "?"
    return list(names)


def own_probability(diagnoses: Diagnoses) -> NDArray[np.float64]:
    """The probability of each row's diagnosis, or NaN. A transformer's fault has that of its type, given a
    fault."""
    own = np.arange(len(diagnoses)), diagnoses.diagnosis
    chosen = diagnoses.probability[own]
    if is_transformer(diagnoses.features):
        chosen = np.where(diagnoses.diagnosis == diagnoses.normal, chosen, diagnoses.type_probability[own])
    return np.where((diagnoses.diagnosis >= 0) & ~_lacks_a_gas(diagnoses), chosen, np.nan)


def answers(diagnoses: Diagnoses) -> list[str]:
    """Each answer as `D1|D2`, which is also how a label names a set; empty where the condition is unknown."""
    bits = 1 << np.arange(len(diagnoses.classes))
    masks = ((diagnoses.answer @ bits) * (diagnoses.condition != UNKNOWN)).tolist()
    spelt = {mask: "|".join(compress(diagnoses.classes, mask & bits)) for mask in set(masks)}
    return [spelt[mask] for mask in masks]


def notes_of(diagnoses: Diagnoses, node_names: Sequence[str] | None = None) -> list[str]:
    """Each row's findings and cautions, as one cell of a table."""
    findings = [code.replace("_", " ") for code in FINDINGS]
    return [
        "; ".join([*compress(findings, held), *said])
        for held, said in zip(diagnoses.findings.tolist(), cautions(diagnoses, node_names), strict=True)
    ]


def has_risk(model: Model) -> bool:
    """Whether risk tells rows apart. For another machine with no healthy class, it is 1 throughout."""
    return is_transformer(model.features) or model.normal is not None


def _percents(shares: NDArray[np.float64]) -> list[str]:
    return list(map(percent, shares.tolist()))


def summary_columns(diagnoses: Diagnoses, notes: Sequence[str]) -> list[Column]:
    """The engineer's table."""
    columns = [
        ("Condition", condition_names(diagnoses)),
        ("Diagnosis", diagnosis_names(diagnoses)),
        ("Sure", _percents(own_probability(diagnoses))),
        ("Answer", [answer or NOTHING for answer in answers(diagnoses)]),
    ]
    if has_risk(diagnoses.model):
        columns.append(("Risk", _percents(diagnoses.risk)))
    if is_transformer(diagnoses.features):
        zones = main_triangle_zones(diagnoses.channels, diagnoses.values, diagnoses.assets, diagnoses.times)
        shown = zip(zones.tolist(), shows_zones(diagnoses).tolist(), strict=True)
        columns.append(("Duval", [zone if zone and is_shown else NOTHING for zone, is_shown in shown]))
    for name, values in zip(diagnoses.channels, diagnoses.values.T.tolist(), strict=True):
        if name in (*diagnoses.features, *GASES, *PAPER_GASES):
            columns.append((channel(name).label, list(map(number, values))))
    return [*columns, ("Note", list(notes))]


def shows_zones(diagnoses: Diagnoses) -> NDArray[np.bool_]:
    """Duval's methods name a fault for clean oil too, so people see a zone only beside raised fault gases."""
    return (diagnoses.condition > NORMAL) & (diagnoses.diagnosis >= 0)


def condition_tally(counts: Counter[str]) -> str:
    """Such as `2 act, 1 watch, 40 normal`."""
    return ", ".join(f"{counts[name]:,} {name}" for name in _SHOWN_CONDITIONS if counts[name])


@dataclass
class Tally:
    """How many rows have each condition and each diagnosis, by name."""

    conditions: Counter[str] = field(default_factory=Counter)
    diagnoses: Counter[str] = field(default_factory=Counter)

    def add(self, found: Diagnoses) -> "Tally":
        self.conditions.update(condition_names(found))
        self.diagnoses.update(diagnosis_names(found))
        return self


def legend(model: Model, tally: Tally) -> list[str]:
    """The tally in words, and what the columns mean."""
    faults = [
        f"{tally.diagnoses[name]:,} {describe_class(model, name)}"
        for name in model.classes
        if tally.diagnoses[name] and name != model.normal
    ]
    lines = [
        condition_tally(tally.conditions) + "." + f" Likeliest faults: {', '.join(faults)}." * bool(faults)
    ]
    answer = "Answer: the classes that hold the truth nine times in ten."
    if not is_transformer(model.features):
        risk = " Risk: the probability of any fault." * has_risk(model)
        return [*lines, f"Sure: the probability of the diagnosis. {answer}{risk}"]
    return [
        *lines,
        'Condition: how urgent it is; "normal?" lacks a gas. Risk: the probability of any fault. '
        f"Sure: the probability of that type, if there is a fault. {answer} "
        "Duval: the zone in his triangle. Gases are in ppm.",
    ]
