"""The state of the asset that is stored beside each reading.

The condition, diagnosis, answer and risk are plain columns. The 23 or so shares, which only charts and
exports read, are packed into one: ten-thousandths in 16 bits, laid out as `shares_type` says.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evinet.assets import CONDITIONS, UNKNOWN
from evinet.diagnosis import Diagnoses

_SCALE = 10_000
_BY_CLASS = ("probability", "belief", "plausibility")
_SINGLE = ("conflict", "novelty")


@cache
def shares_type(classes: int) -> np.dtype[np.void]:
    return np.dtype(
        [*((name, "<u2", (classes,)) for name in _BY_CLASS), *((name, "<u2") for name in _SINGLE)]
    )


def outcome_columns(diagnoses: Diagnoses) -> list[dict[str, Any]]:
    """For each row of the diagnoses, its columns of the table `readings`, but for `reliability`."""
    classes = diagnoses.classes
    shares = np.zeros(len(diagnoses), shares_type(len(classes)))
    for name in (*_BY_CLASS, *_SINGLE):
        shares[name] = np.fmax(getattr(diagnoses, name), 0) * _SCALE + 0.5
    rows = zip(
        diagnoses.condition.tolist(),
        diagnoses.urgency.tolist(),
        diagnoses.diagnosis.tolist(),
        diagnoses.risk.tolist(),
        diagnoses.answer.tolist(),
        shares.view(f"V{shares.itemsize}").tolist(),
        strict=True,
    )
    return [
        {
            "condition": None if condition == UNKNOWN else CONDITIONS[condition],
            "urgency": None if condition == UNKNOWN else urgency,
            "diagnosis": classes[best] if best >= 0 else None,
            "risk": None if condition == UNKNOWN else risk,
            "answer": "|".join([name for name, held in zip(classes, answer, strict=True) if held]),
            "judged_by": diagnoses.model.id,
            "shares": packed,
        }
        for condition, urgency, best, risk, answer, packed in rows
    ]


def unpack_shares(classes: int, packed: Sequence[bytes]) -> dict[str, NDArray[np.float64]]:
    """The probability, belief and plausibility (rows, classes) in the column `shares` of some rows."""
    table = np.frombuffer(b"".join(packed), shares_type(classes))
    return {name: table[name] / _SCALE for name in _BY_CLASS}
