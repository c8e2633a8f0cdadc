"""The fused diagnosis that is stored beside each reading, packed so that a batch is one numpy call."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from evinet.alarms import VERDICT, verdicts
from evinet.diagnosis import Diagnoses
from evinet.model import Model

SCALE = 10_000  # shares are stored as whole ten-thousandths
_SHARES = ("probability", "belief", "plausibility", "conflict", "novelty")


@cache
def outcome_type(classes: int) -> np.dtype[np.void]:
    """Every outcome starts with the id of the model that judged it, which gives the number of classes."""
    return np.dtype(
        [
            ("model", "V8"),
            ("arrived_ms", "<i8"),
            ("verdict", VERDICT),
            ("diagnosis", "i1"),
            ("answer", "<u2"),  # a bit for each class
            ("probability", "<u2", (classes,)),
            ("belief", "<u2", (classes,)),
            ("plausibility", "<u2", (classes,)),
            ("conflict", "<u2"),
            ("novelty", "<u2"),
            ("reliability", "<u2"),  # of the reading's own node
        ]
    )


def pack(
    model: Model, diagnoses: Diagnoses, rows: NDArray[np.intp], slots: NDArray[np.intp], arrived_ms: int
) -> NDArray[np.void]:
    """The outcome for each reading, which is that of the node in `slots` in the round `rows`."""
    classes = len(model.classes)
    rounds = np.zeros(len(diagnoses.diagnosis), outcome_type(classes))
    rounds["model"], rounds["arrived_ms"] = np.void(model.id), arrived_ms
    rounds["diagnosis"] = diagnoses.diagnosis
    rounds["answer"] = diagnoses.answer @ (1 << np.arange(classes))
    for name in _SHARES:
        rounds[name] = _scaled(getattr(diagnoses, name))
    outcomes = rounds.view(f"V{rounds.itemsize}")[rows].view(rounds.dtype)
    outcomes["reliability"] = _scaled(diagnoses.reliability[rows, slots])
    outcomes["verdict"] = verdicts(diagnoses, slots, rows)
    return outcomes


def _scaled(shares: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.fmax(shares, 0) * SCALE + 0.5


def unpack(model: Model, blobs: list[bytes] | tuple[bytes, ...]) -> NDArray[np.void]:
    """Read outcomes that `model` judged."""
    return np.frombuffer(b"".join(blobs), outcome_type(len(model.classes)))
