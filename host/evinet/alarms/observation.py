"""What a watch is shown of each reading: the source's own values, and the few facts of its diagnosis."""

import json
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic_core import to_json

from evinet.assets import INVESTIGATE, NORMAL, UNKNOWN
from evinet.diagnosis import Diagnoses
from evinet.readings import SourceKind


class Verdict(NamedTuple):
    """The diagnosis, as far as one source has a part in it."""

    condition: int = UNKNOWN
    fault: str | None = None  # the likeliest, if the readings can name one
    probability: float | None = None  # of that fault, given that there is one
    rising: tuple[str, ...] = ()  # channels that have risen since earlier samples
    outvoted: bool = False  # the other nodes overrule this one; the condition and the fault are its own
    disagrees: bool = False  # it is outvoted, or in a tie with nodes that read otherwise
    unmeasured: tuple[str, ...] = ()  # channels that the diagnosis had no value of


class Observation(NamedTuple):
    """One reading. Times are Unix seconds."""

    source: str
    kind: SourceKind
    time: float  # if it is not `dated`, when it arrived
    values: Mapping[str, float]  # as they were sent; one that was not measured is NaN, or left out
    verdict: Verdict
    interval: float = 0.0  # between the source's readings; 0 for a laboratory
    dated: bool = True
    arrived: float | None = None
    saturated: tuple[str, ...] = ()
    sensor_failed: bool | None = None  # by the node's own word; None if it gave none for this reading

    def to_json(self) -> str:
        values = {name: value for name, value in self.values.items() if value == value}
        return to_json(self._asdict() | {"values": values, "verdict": self.verdict._asdict()}).decode()

    @classmethod
    def from_json(cls, text: str | bytes) -> "Observation":
        fields = json.loads(text)
        names = {key: tuple(fields["verdict"][key]) for key in ("rising", "unmeasured")}
        verdict = Verdict(**fields["verdict"] | names)
        return cls(**fields | {"verdict": verdict, "saturated": tuple(fields["saturated"])})


def _channels_of(diagnoses: Diagnoses, chosen: NDArray[np.bool_]) -> list[tuple[str, ...]]:
    """For each row of `chosen` (readings, channels), the names that it picks."""
    names: list[tuple[str, ...]] = [()] * len(chosen)
    for reading, column in np.argwhere(chosen).tolist():
        names[reading] += (diagnoses.channels[column],)
    return names


def verdicts(diagnoses: Diagnoses, slots: ArrayLike = 0, rows: ArrayLike | None = None) -> list[Verdict]:
    """A verdict for each reading, from diagnoses that no trend has been added to.

    Reading i is that of the node in place `slots[i]`, in row `rows[i]` of the diagnoses (by default, row i).
    """
    row = np.arange(len(diagnoses)) if rows is None else np.asarray(rows, np.intp)
    slot = np.broadcast_to(np.asarray(slots, np.intp), row.shape)
    fused, of_nodes = diagnoses.condition[row], diagnoses.node_condition[row]
    own, worst = diagnoses.node_condition[row, slot], of_nodes.max(axis=1)
    has_company = (of_nodes != UNKNOWN).sum(axis=1) > 1
    distrusted = has_company & diagnoses.distrusted[row, slot]
    outvoted = distrusted | (diagnoses.outvoted_fault[row] & (own == worst))

    # A node that does not see the fault itself is no witness to it. An outvoted fault is a warning.
    condition = np.where(own >= np.minimum(fused, worst), fused, own)
    overruled = outvoted & (own > fused) & (own >= INVESTIGATE)
    condition = np.where(overruled, np.maximum(fused, INVESTIGATE), condition)
    # A normal reading has its likeliest fault too, for the case that it confirms a burst.
    fault = np.where(fused > NORMAL, diagnoses.diagnosis[row], diagnoses.fault[row])
    fault = np.where(overruled, diagnoses.node_diagnosis[row, slot], fault)
    probability = diagnoses.type_probability[row, fault].round(3)

    classes = (*diagnoses.classes, None)
    return list(
        map(
            Verdict,
            condition.tolist(),
            [classes[index] for index in fault.tolist()],
            np.where(overruled | (fault < 0), None, probability).tolist(),  # type: ignore[call-overload]
            _channels_of(diagnoses, diagnoses.rising[row]),
            outvoted.tolist(),
            (distrusted | (diagnoses.disputed[row] & (own != UNKNOWN))).tolist(),
            _channels_of(diagnoses, np.isnan(diagnoses.values[row])),
        )
    )
