"""Rows of a file in which a value could not be read: the others can show a fault, but not rule one out."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from evinet.assets import NORMAL, UNKNOWN
from evinet.diagnosis.results import Diagnoses


def never_normal(found: Diagnoses, unreadable: ArrayLike) -> Diagnoses:
    """Make unknown those of the `unreadable` rows that are normal. Call it last, after `with_trends`."""
    rows = np.asarray(unreadable, bool) & (found.condition == NORMAL)
    if not rows.any():
        return found
    return replace(
        found,
        condition=np.where(rows, UNKNOWN, found.condition),
        urgency=np.where(rows, np.nan, found.urgency),
        risk=np.where(rows, np.nan, found.risk),
        diagnosis=np.where(rows, -1, found.diagnosis),
        settle=np.where(rows, -1, found.settle),
        answer=found.answer | rows[:, None],
        belief=np.where(rows[:, None], 0.0, found.belief),
        probability=np.where(rows[:, None], 1 / len(found.classes), found.probability),
        plausibility=np.where(rows[:, None], 1.0, found.plausibility),
    )
