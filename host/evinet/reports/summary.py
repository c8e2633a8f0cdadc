"""Diagnoses as columns of text, in the same words on the terminal, in the report and in exports."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from evinet.diagnosis import Diagnoses, cautions
from evinet.diagnosis.wording import number, percent
from evinet.gas import DESCRIPTIONS, FINDINGS, GASES, display_name, zone_names

UNKNOWN = "Unknown"


def diagnosis_names(diagnoses: Diagnoses) -> list[str]:
    names = (*diagnoses.classes, UNKNOWN)
    return [names[index] for index in diagnoses.diagnosis.tolist()]


def own_probability(diagnoses: Diagnoses) -> NDArray[np.float64]:
    """The probability of each row's diagnosis, or NaN where it has none."""
    chosen = diagnoses.probability[np.arange(len(diagnoses)), diagnoses.diagnosis]
    return np.where(diagnoses.diagnosis >= 0, chosen, np.nan)


def answers(diagnoses: Diagnoses) -> list[str]:
    """Each answer as `D1|D2`, which is also how a label names a set; empty where there is no diagnosis."""
    bits = 1 << np.arange(len(diagnoses.classes))
    masks = ((diagnoses.answer @ bits) * (diagnoses.diagnosis >= 0)).tolist()
    spelt = {
        mask: "|".join(name for name, bit in zip(diagnoses.classes, bits, strict=True) if mask & bit)
        for mask in set(masks)
    }
    return [spelt[mask] for mask in masks]


def notes_of(diagnoses: Diagnoses, node_names: Sequence[str] | None = None) -> list[str]:
    """Each row's findings and cautions, as one cell of a table."""
    findings = [code.replace("_", " ") for code in FINDINGS]
    return [
        "; ".join([*compress(findings, held), *said])
        for held, said in zip(diagnoses.findings.tolist(), cautions(diagnoses, node_names), strict=True)
    ]


def has_risk(diagnoses: Diagnoses) -> bool:
    """Whether risk tells rows apart. Without a healthy class in the model, it is 1 throughout."""
    return diagnoses.features == GASES or bool((diagnoses.risk < 1).any())


def _percents(shares: NDArray[np.float64]) -> list[str]:
    return list(map(percent, shares.tolist()))


def summary_columns(diagnoses: Diagnoses, notes: Sequence[str]) -> list[tuple[str, list[str]]]:
    """The engineer's table, as a heading and its cells for each column."""
    columns = [
        ("Diagnosis", diagnosis_names(diagnoses)),
        ("Sure", _percents(own_probability(diagnoses))),
        ("Answer", [answer or "-" for answer in answers(diagnoses)]),
    ]
    if has_risk(diagnoses):
        columns.append(("Risk", _percents(diagnoses.risk)))
    if diagnoses.features == GASES:
        columns.append(
            ("Duval", [zone or "-" for zone in zone_names("duval_triangle_1", diagnoses.readings)])
        )
    columns += zip(
        map(display_name, diagnoses.features),
        (list(map(number, column)) for column in diagnoses.readings.T.tolist()),
        strict=True,
    )
    return [*columns, ("Note", list(notes))] if any(notes) else columns


def legend(diagnoses: Diagnoses) -> list[str]:
    """What the columns mean, and how many rows have which diagnosis."""
    is_gas = diagnoses.features == GASES
    counts = np.bincount(
        diagnoses.diagnosis % (len(diagnoses.classes) + 1), minlength=len(diagnoses.classes) + 1
    )
    tally = [
        f"{count:,} {name}" + (f" ({DESCRIPTIONS[name]})" if is_gas and name in DESCRIPTIONS else "")
        for name, count in zip((*diagnoses.classes, UNKNOWN), counts.tolist(), strict=True)
        if count
    ]
    lines = [
        ", ".join(tally) + ".",
        "Sure: the probability of the diagnosis. Answer: the classes that hold the truth nine times in ten.",
    ]
    if has_risk(diagnoses):
        lines.append(
            "Risk: the probability of any fault."
            + " Duval: the zone in triangle 1, which has none for a healthy unit. Gases are in ppm." * is_gas
        )
    return lines
