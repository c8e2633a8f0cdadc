"""A fitted model: the views that a node evaluates, and what the host needs to judge their masses."""

from dataclasses import dataclass
from functools import cache, cached_property
from hashlib import sha256
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from evinet.channels import measured
from evinet.errors import EvinetError
from evinet.files import write_file
from evinet.model import evidence as coding
from evinet.model import export, storage
from evinet.model.calibration import patterns, regressors, uncut_plausibility
from evinet.model.classical import zone_shares
from evinet.model.evidence import Evidence, measured_masks
from evinet.model.fusing import fuse_views
from evinet.model.parameters import Parameters
from evinet.model.views import Floats

BUILT_IN = Path(__file__).with_name("gas-model.json")


@dataclass(frozen=True, eq=False)
class Model(Parameters):
    """Turns readings into a mass function, as a node does, and a mass function into probabilities."""

    @cached_property
    def id(self) -> bytes:
        """Eight bytes. Models with the same features share the first four."""
        return (
            sha256("\n".join(self.features).encode()).digest()[:4]
            + sha256(self.to_json().encode()).digest()[:4]
        )

    @cached_property
    def in_frame(self) -> tuple[bool, ...]:
        """For each class, whether the masses speak of it."""
        return tuple(name in self.frame for name in self.classes)

    @property
    def mass_words(self) -> int:
        """The number of 16-bit words in a node's mass function."""
        return coding.word_count(len(self.frame))

    def usable(self, values: ArrayLike) -> Floats:
        """A copy of `values` (..., features) with NaN for all that is no measurement of its channel."""
        if np.shape(values)[-1:] != (len(self.features),):
            raise EvinetError(f"expected values of {', '.join(self.features)}; got shape {np.shape(values)}")
        return measured(self.features, values)

    def evidence(self, values: ArrayLike) -> Evidence:
        """What a node would send for `values` (..., features), computed in floats."""
        array = np.asarray(values, dtype=np.float64)
        rows = array.reshape(-1, len(self.features))
        flat = fuse_views(self.views, self.scales.levels(rows), measured_masks(rows), self.in_frame)
        return flat.reshape(array.shape[:-1])

    def decode(self, words: ArrayLike, novelty: ArrayLike) -> Evidence:
        """What a node did send: its kernel's words (..., `mass_words`) and novelty (...)."""
        return coding.decode(words, novelty, self.in_frame)

    def named_masses(self, evidence: Evidence) -> list[dict[str, float]]:
        """Each mass function by named sets, such as {"D2": 0.71, "D1|D2": 0.02, ...}. Each sums to one."""
        return coding.named_masses(evidence, self.frame)

    def probability(self, values: Floats, evidence: Evidence) -> Floats:
        """Calibrated probabilities (rows, classes) from one source's values and mass functions.

        A class outside the frame gets 0.
        """
        plausibility = evidence.plausibility[:, list(self.in_frame)]
        if self.version == 1:
            plausibility = uncut_plausibility(plausibility, evidence.masses[:, -1])
        zones = zone_shares(self.calibration.methods, self.features, values)
        pattern = patterns(measured_masks(values), len(self.features))
        probability = np.zeros((len(values), len(self.classes)))
        probability[:, list(self.in_frame)] = self.calibration.probability(
            pattern, regressors(plausibility, zones)
        )
        return probability

    def node_tables(self) -> bytes:
        """The file model.bin of a node."""
        return self._node_tables

    @cached_property
    def _node_tables(self) -> bytes:
        return export.node_tables(self, self.id)

    def to_json(self) -> str:
        return storage.to_json(self)

    @staticmethod
    def from_json(text: str | bytes, name: str = "the model") -> "Model":
        return Model(**vars(storage.from_json(text, name)))

    def save(self, path: str | Path) -> None:
        write_file(path, self.to_json())


@cache
def _built_in() -> Model:
    return load_model(BUILT_IN)


def load_model(path: str | Path | None = None) -> Model:
    """Read a model file. With no path, return the built-in model of transformer gases."""
    if path is None:
        return _built_in()
    with open(path, "rb") as file:
        return Model.from_json(file.read(storage.MAX_FILE_BYTES + 1), str(path))
