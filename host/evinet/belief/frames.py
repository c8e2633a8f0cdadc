"""A frame of named classes, and the bitmask of each set of them."""

from collections.abc import Hashable, Iterable, Mapping
from functools import lru_cache
from typing import Any

from evinet.belief.sparse import Sparse
from evinet.errors import EvinetError

#: One class, or a tuple, list or set of classes, or `...` for them all. A string is always one class.
Classes = Hashable | Iterable[Hashable]

MAX_NAMED_CLASSES = 20_000

_REMEMBERED_SETS = 1024
_CLASSES_SHOWN = 12


def members(classes: Classes) -> tuple[Hashable, ...]:
    """The classes of a set, in an order that is the same in every run."""
    if isinstance(classes, str | bytes) or not isinstance(classes, Iterable):
        return (classes,)
    if hasattr(classes, "tolist"):  # numpy's own numbers and strings would print with their type
        return tuple(classes.tolist())
    return tuple(sorted(classes, key=repr) if isinstance(classes, set | frozenset) else classes)


def shortened(classes: tuple[Hashable, ...]) -> str:
    """The `repr` of a tuple of classes, without the middle of a long one."""
    if len(classes) <= _CLASSES_SHOWN:
        return repr(classes)
    return f"({', '.join(map(repr, classes[:3]))}, <{len(classes) - 4:,} more>, {classes[-1]!r})"


class Frame:
    """Class i of `classes` is bit i of a bitmask."""

    def __init__(self, classes: tuple[Hashable, ...]) -> None:
        if not 1 <= len(classes) <= MAX_NAMED_CLASSES:
            raise EvinetError(f"a frame may have 1 to {MAX_NAMED_CLASSES:,} classes; got {len(classes):,}")
        self.classes = classes
        self.form = Sparse(len(classes))
        self._bits = {name: 1 << i for i, name in enumerate(classes)}
        if len(self._bits) < len(classes):
            raise EvinetError(f"the frame names a class twice: {shortened(classes)}")
        self._forget_sets()

    def _forget_sets(self) -> None:
        # The same few sets are usually asked for again and again, and a large one is slow to look up.
        self._known: dict[Any, int] = self._bits | {...: self.form.frame}

    def bitmask(self, classes: Any) -> int:
        """The bitmask of a set. A tuple that is itself a class, as on a product frame, is that class."""
        if type(classes) is set or type(classes) is list:
            return self._union(classes)
        try:
            return self._known[classes]
        except (KeyError, TypeError):
            bitmask = self._union(members(classes))
        if type(classes) is tuple or type(classes) is frozenset:
            if len(self._known) > len(self._bits) + _REMEMBERED_SETS:
                self._forget_sets()
            self._known[classes] = bitmask
        return bitmask

    def _union(self, classes: Iterable[Hashable]) -> int:
        bitmask, bits = 0, self._bits
        for name in classes:
            try:
                bitmask |= bits[name]
            except (KeyError, TypeError):
                raise EvinetError(f"{name!r} is not a class of the frame {shortened(self.classes)}") from None
        return bitmask

    def names(self, bitmask: int) -> tuple[Hashable, ...]:
        """The classes of a set, in the frame's order."""
        names = []
        while bitmask:
            highest = bitmask.bit_length() - 1
            names.append(self.classes[highest])
            bitmask ^= 1 << highest
        return tuple(reversed(names))

    def by_bitmask(self, values: Mapping[Any, Any], what: str) -> dict[int, Any]:
        """A mapping from sets, with bitmasks for its keys."""
        found: dict[int, Any] = {}
        for classes, value in values.items():
            if (bitmask := self.bitmask(classes)) in found:
                raise EvinetError(f"the set {shortened(self.names(bitmask))} is given a {what} twice")
            found[bitmask] = value
        return found

    def in_order(self, values: Any, what: str) -> Any:
        """A value for each class, in the frame's order, from a mapping by class or from such a list."""
        if not hasattr(values, "keys"):
            return values
        by_class = dict(values)
        self._union(by_class)
        missing = tuple(name for name in self.classes if name not in by_class)
        if missing:
            raise EvinetError(f"no {what} is given for {shortened(missing)}")
        return [by_class[name] for name in self.classes]

    def label(self, bitmask: int) -> str:
        """A set as it is written in the dict that makes a `MassFunction`."""
        if bitmask.bit_count() == 1:
            return repr(self.names(bitmask)[0])
        return "..." if bitmask == self.form.frame else shortened(self.names(bitmask))


@lru_cache(maxsize=16)
def _shared_frame(classes: tuple[Hashable, ...], types: tuple[type, ...]) -> Frame:
    """`types` keeps apart classes that are equal but print differently, such as 1 and True."""
    return Frame(classes)


def frame_of(classes: Classes) -> Frame:
    """Mass functions on the same classes share one `Frame`, which saves memory and comparisons."""
    listed = members(classes)
    try:
        return _shared_frame(listed, tuple(map(type, listed)))
    except TypeError as error:
        raise EvinetError(f"a class must be a name, a number or a tuple: {error}") from None


def frame_for(values: Any, frame: Classes | None) -> Frame:
    """The given frame, or else that of the classes that the keys of `values` name."""
    if frame is not None:
        return frame_of(frame)
    if not isinstance(values, Mapping) or ... in values:
        raise EvinetError("give the frame, the list of all classes, with an array or with `...`")
    return frame_of(list(dict.fromkeys(name for classes in values for name in members(classes))))
