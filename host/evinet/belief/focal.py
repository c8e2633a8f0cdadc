"""The part of `MassFunction` that holds the focal sets, prints them, and moves them to other frames."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from evinet.belief import functions, pairs
from evinet.belief.checks import Floats, as_numbers, check_classes, check_distributions, name_mass_function
from evinet.belief.choices import Focal
from evinet.belief.forms import Named
from evinet.belief.frames import Classes, Frame, frame_for, frame_of, members, shortened
from evinet.errors import EvinetError

_SETS_SHOWN = 20


def numbers_by_set(
    frame: Frame, values: Mapping[Any, float] | ArrayLike, what: str
) -> tuple[list[int], Floats]:
    """The bitmasks and the numbers of a mapping from sets, or of an array with an entry for every set."""
    if isinstance(values, Mapping):
        by_set = frame.by_bitmask(values, what)
        numbers = as_numbers(list(by_set.values()), f"each {what}")
        if numbers.ndim != 1:
            raise EvinetError(f"each set takes one number as its {what}")
        return list(by_set), numbers
    n_classes, numbers = len(frame.classes), as_numbers(values, "masses")
    check_classes(n_classes)
    if numbers.shape != (1 << n_classes,):
        raise EvinetError(
            f"{n_classes} classes need {1 << n_classes} masses; got shape {numbers.shape}. "
            "For one number for each class, give a dict by class"
        )
    return list(range(len(numbers))), numbers


class FocalSets(Named):
    """Masses on sets of named classes. It never changes once it is made."""

    __slots__ = ("_focal", "_frame")
    _focal: Focal
    _frame: Frame

    def __init__(
        self,
        masses: Mapping[Any, float] | ArrayLike,
        frame: Iterable[Hashable] | None = None,
        *,
        rescale: bool = False,
    ) -> None:
        self._frame = frame_for(masses, frame)
        bitmasks, values = numbers_by_set(self._frame, masses, "mass")
        values = (
            functions.rescale(values) if rescale else values / check_distributions(values, name_mass_function)
        )
        self._focal = {bitmask: mass for bitmask, mass in zip(bitmasks, values.tolist(), strict=True) if mass}

    @classmethod
    def _of(cls, focal: Focal, frame: Frame) -> Self:
        """An instance from masses that need no check."""
        made = object.__new__(cls)
        made._focal, made._frame = focal, frame
        return made

    def __getstate__(self) -> tuple[Focal, tuple[Hashable, ...]]:
        return self._focal, self.frame

    def __setstate__(self, state: tuple[Focal, tuple[Hashable, ...]]) -> None:
        self._focal, classes = state
        self._frame = frame_of(classes)

    @property
    def frame(self) -> tuple[Hashable, ...]:
        """All the classes."""
        return self._frame.classes

    @property
    def array(self) -> Floats:
        """The masses of all 2**n sets, indexed by bitmask, as the functions on arrays take them."""
        check_classes(len(self.frame))
        array = pairs.as_array(self._focal, len(self.frame))
        array.flags.writeable = False
        return array

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        raise EvinetError(
            "a MassFunction's classes would lose their names here; use its methods, such as "
            "first.combine(second), or pass its .array"
        )

    def __getitem__(self, classes: Classes) -> float:
        """The mass of exactly this set."""
        return self._focal.get(self._frame.bitmask(classes), 0.0)

    __iter__ = None  # Or Python would iterate by asking for the classes 0, 1, 2...

    def __len__(self) -> int:
        """The number of focal sets."""
        return len(self._focal)

    def focal_sets(self) -> dict[tuple[Hashable, ...], float]:
        """Each set that has mass, as a tuple in the frame's order, with its mass."""
        return {self._frame.names(bitmask): self._focal[bitmask] for bitmask in sorted(self._focal)}

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, FocalSets):
            return NotImplemented
        return set(self.frame) == set(other.frame) and self._focal == self._aligned(other)

    def isclose(self, other: Self, tolerance: float = 1e-9) -> bool:
        """Whether no set's masses differ by more than `tolerance`."""
        mine, theirs = self._focal, self._aligned(other)
        return all(abs(mine.get(each, 0) - theirs.get(each, 0)) <= tolerance for each in mine | theirs)

    def _largest(self) -> list[int]:
        return sorted(self._focal, key=lambda bitmask: (-self._focal[bitmask], bitmask))[:_SETS_SHOWN]

    def __repr__(self) -> str:
        shown = sorted(self._largest(), key=lambda bitmask: (bitmask.bit_count(), bitmask))
        entries = [f"{self._frame.label(bitmask)}: {self._focal[bitmask]:.6g}" for bitmask in shown]
        if hidden := len(self._focal) - len(shown):
            entries.append(f"<{hidden:,} more with less mass>")
        return f"{type(self).__name__}({{{', '.join(entries)}}}, frame={shortened(self.frame)})"

    def _aligned(self, other: "FocalSets") -> Focal:
        """The other's masses, by the bitmasks of this frame."""
        if not isinstance(other, FocalSets):
            raise EvinetError(f"a MassFunction combines with others of its kind; got {type(other).__name__}")
        if other._frame is self._frame or other.frame == self.frame:
            return other._focal
        if set(other.frame) != set(self.frame):
            raise EvinetError(
                f"the frames differ, {shortened(self.frame)} and {shortened(other.frame)}; "
                "give both the same frame"
            )
        return other._moved(self._frame, lambda name: [name])._focal

    def _moved(self, target: Frame, image: Callable[[Any], list[Hashable]]) -> Self:
        """Move each set's mass to the union of its classes' images in another frame."""
        moved: Focal = {}
        for bitmask, mass in self._focal.items():
            union = target.bitmask([new for name in self._frame.names(bitmask) for new in image(name)])
            moved[union] = moved.get(union, 0.0) + mass
        return self._of(moved, target)

    def coarsen(self, groups: Mapping[Hashable, Classes]) -> Self:
        """Merge classes. `groups` maps each new class to the old ones in it. The others stay as they are.

        A set's mass goes to all the groups that it touches.
        """
        group_of = {}
        for group, classes in groups.items():
            for name in self._frame.names(self._frame.bitmask(classes)):
                if name in group_of:
                    raise EvinetError(f"the class {name!r} is in two groups")
                group_of[name] = group
        target = frame_of(list(dict.fromkeys(group_of.get(name, name) for name in self.frame)))
        return self._moved(target, lambda name: [group_of.get(name, name)])

    def refine(self, parts: Mapping[Hashable, Classes]) -> Self:
        """Split classes. `parts` maps an old class to its new ones; those not named stay as they are."""
        self._frame.bitmask(list(parts))  # Refuses an unknown class.
        split = {name: list(members(parts[name])) if name in parts else [name] for name in self.frame}
        for name, new in split.items():
            if not new:
                raise EvinetError(f"the class {name!r} must be split into at least one part")
        return self._moved(frame_of([part for new in split.values() for part in new]), split.__getitem__)

    def extend(self, joint_frame: Iterable[tuple[Hashable, ...]], axis: int | Sequence[int]) -> Self:
        """The vacuous extension to a frame of tuples, in which this frame's variable stands at `axis`.

        It says nothing about the other variables. `itertools.product` makes such a frame.
        """
        target = frame_of(joint_frame)
        cells: dict[Hashable, list[Hashable]] = {}
        for cell in target.classes:
            cells.setdefault(_coordinates(cell, axis), []).append(cell)
        if set(cells) != set(self.frame):
            raise EvinetError(
                f"axis {axis} of the joint frame has the classes {shortened(tuple(cells))}, "
                f"not {shortened(self.frame)}"
            )
        return self._moved(target, cells.__getitem__)

    def marginal(self, axis: int | Sequence[int]) -> Self:
        """On a frame of tuples, the mass function of the variable at `axis`, or of those at several."""
        target = frame_of(list(dict.fromkeys(_coordinates(cell, axis) for cell in self.frame)))
        return self._moved(target, lambda cell: [_coordinates(cell, axis)])


def _coordinates(cell: Hashable, axis: int | Sequence[int]) -> Hashable:
    axes: Any = axis if np.iterable(axis) else [axis]
    if not isinstance(cell, tuple) or not all(each in range(-len(cell), len(cell)) for each in axes):
        raise EvinetError(f"a joint frame is made of tuples that have an axis {axis}; got the class {cell!r}")
    picked = tuple(cell[each] for each in axes)
    return picked if axes is axis else picked[0]
