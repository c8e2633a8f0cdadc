"""What a node says about a sample: a mass function, in the words that it sends.

The words are pairs of a set and its mass. Bit i of a set stands for class i of the model's frame, and a mass
is a number of 50,000ths. The largest set comes first, unused pairs are zeros, and the last pair is the frame.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evinet.errors import EvinetError
from evinet.model.limits import MAX_CLASSES
from evinet.model.views import Floats
from evinode.kernel_math import MAX_SETS, WHOLE

Words = NDArray[np.uint16]


def word_count(frame_size: int) -> int:
    return int(2 * min(2**frame_size - 1, MAX_SETS))


@cache
def _members(in_frame: tuple[bool, ...]) -> NDArray[np.uint16]:
    """(sets, classes): 1 where a set of the frame holds a class of the model."""
    size = sum(in_frame)
    members = np.zeros((2**size, len(in_frame)), np.uint16)
    members[:, list(in_frame)] = (np.arange(2**size)[:, None] >> np.arange(size)) & 1
    return members


@dataclass(frozen=True)
class Evidence:
    """An array of mass functions, each with its novelty. Index it and assign to it as you would an array."""

    words: Words  # (..., words): always a valid mass function
    novelty: Floats  # (...): the open world's mass on "none of these"
    in_frame: tuple[bool, ...]  # for each class of the model, whether the masses speak of it

    @classmethod
    def ignorant(cls, shape: tuple[int, ...], in_frame: tuple[bool, ...]) -> "Evidence":
        """All mass on the frame."""
        words = np.zeros((*shape, word_count(sum(in_frame))), np.uint16)
        words[..., -2:] = 2 ** sum(in_frame) - 1, WHOLE
        return cls(words, np.zeros(shape), in_frame)

    def __getitem__(self, index: Any) -> "Evidence":
        return Evidence(self.words[index], self.novelty[index], self.in_frame)

    def __setitem__(self, index: Any, other: "Evidence") -> None:
        self.words[index] = other.words
        self.novelty[index] = other.novelty

    def reshape(self, shape: tuple[int, ...]) -> "Evidence":
        words = self.words.reshape(*shape, self.words.shape[-1])
        return Evidence(words, self.novelty.reshape(shape), self.in_frame)

    @property
    def sets(self) -> Words:
        """(..., sets): the focal sets, as bits."""
        return self.words[..., 0::2]

    @property
    def masses(self) -> Floats:
        """(..., sets): the mass of each of `sets`. They sum to one."""
        return self.words[..., 1::2] / WHOLE

    @property
    def plausibility(self) -> Floats:
        """(..., classes): the mass of all sets that hold each class; 0 for a class outside the frame."""
        members = _members(self.in_frame).take(self.sets, axis=0)
        return np.einsum("...s,...sc->...c", self.words[..., 1::2], members) / WHOLE


def _within_whole(parts: NDArray[np.integer]) -> NDArray[np.integer]:
    """The masses (..., sets), with whatever passes a total of one taken off the last of them."""
    return np.diff(np.minimum(parts.cumsum(axis=-1), WHOLE), axis=-1, prepend=0)


def _packed(sets: NDArray[np.integer], parts: NDArray[np.integer], frame: int) -> Words:
    """Words for these sets and their masses in 50,000ths, with the rest on the frame."""
    words = np.empty((*sets.shape[:-1], 2 * sets.shape[-1] + 2), np.uint16)
    words[..., 0:-2:2], words[..., 1:-2:2] = sets * (parts > 0), parts
    words[..., -2], words[..., -1] = frame, WHOLE - parts.sum(axis=-1)
    return words


def largest_sets(masses: Floats) -> Words:
    """Cut whole mass functions (rows, 2**classes) down to a node's words, as its kernel does.

    Every set gives up as much as the largest one left out. Without that, rounding would decide between sets
    that tie, and a node and the host would disagree.
    """
    frame = masses.shape[1] - 1
    entries = np.rint(masses * WHOLE).astype(np.int32, order="C") << MAX_CLASSES | np.arange(
        frame + 1, dtype=np.int32
    )
    entries[:, frame] = 0
    entries.sort(axis=1)
    largest = entries[:, : -min(frame, MAX_SETS) - 1 : -1]
    parts = largest >> MAX_CLASSES
    return _packed(largest[:, :-1] & frame, _within_whole(parts[:, :-1] - parts[:, -1:]), frame)


def decode(words: ArrayLike, novelty: ArrayLike, in_frame: tuple[bool, ...]) -> Evidence:
    """Read a kernel's words (..., words) and its novelty (...), in 65,535ths.

    A sound kernel's words come through unchanged. Any others are made into a valid mass function: bits beyond
    the frame are dropped, masses that sum past one are scaled down, and the frame takes the rest.
    """
    sent, size = np.asarray(words, dtype=np.int64), sum(in_frame)
    if sent.shape[-1:] != (word_count(size),):
        raise EvinetError(f"this model's masses are {word_count(size)} words; got shape {sent.shape}")
    frame = 2**size - 1
    sets, parts = sent[..., 0:-2:2] & frame, sent[..., 1:-2:2]
    total = np.maximum(sent[..., 1::2].sum(axis=-1, keepdims=True), WHOLE)
    parts = np.where((sets > 0) & (sets < frame), parts * WHOLE // total, 0)
    return Evidence(_packed(sets, parts, frame), np.asarray(novelty) / 65535, in_frame)


@cache
def _set_names(frame: tuple[str, ...]) -> list[str]:
    return ["|".join(c for i, c in enumerate(frame) if bits >> i & 1) for bits in range(2 ** len(frame))]


def named_masses(evidence: Evidence, frame: tuple[str, ...]) -> list[dict[str, float]]:
    """Each mass function as {"D2": 0.71, "D1|D2": 0.02, ...}, without the sets that have no mass."""
    names, width = _set_names(frame), evidence.words.shape[-1]
    found = []
    for words in evidence.words.reshape(-1, width).tolist():
        named: dict[str, float] = {}
        for bits, parts in zip(words[0::2], words[1::2], strict=True):
            if parts:
                named[names[bits]] = named.get(names[bits], 0) + parts / WHOLE
        found.append(named)
    return found


def measured_masks(values: Floats) -> NDArray[np.int64]:
    """For values (..., features): a bit for each feature that was measured."""
    return np.isfinite(values) @ (1 << np.arange(values.shape[-1]))
