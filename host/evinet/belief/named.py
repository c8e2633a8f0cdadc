"""`MassFunction`: every rule and measure, for one mass function whose classes have names."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from evinet.belief import (
    averaging,
    canonical,
    conjunctive,
    decisions,
    distance,
    er,
    functions,
    grades,
    inverses,
    pairs,
    revision,
    rules,
    softening,
    uncertainty,
)
from evinet.belief.checks import Floats, as_fractions
from evinet.belief.focal import FocalSets, numbers_by_set
from evinet.belief.forms import Masses, Prepared, Table
from evinet.belief.frames import Classes, frame_for, frame_of, members
from evinet.belief.sets import ListedSets, Sets
from evinet.errors import EvinetError

#: A number for each of some sets, or an array with one for every set.
BySet = Mapping[Any, float] | ArrayLike
#: A number for each class, by name or in the frame's order.
ByClass = Mapping[Any, float] | ArrayLike
#: For each act, by name, its loss under each class; or a matrix (acts, classes).
Loss = Mapping[Any, ByClass] | ArrayLike | None


class MassFunction(FocalSets):
    """Masses on sets of named classes. Time and memory go by the focal sets, not by the size of the frame.

    Parameters
    ----------
    masses : maps a class, or a tuple or frozenset of classes, to its mass; `...` stands for the whole frame.
        It may also be an array of length 2**n.
    frame : all the classes; by default those that `masses` names.
    rescale : divide the masses by their sum, as figures that a paper has rounded need.

    `a & b` is Dempster's rule and `a | b` the disjunctive rule. A method that has the name of a function of
    `evinet.belief` does what that function does, with names in place of positions.

    >>> gait = MassFunction({"walk": 0.5, ...: 0.5}, frame=["walk", "run"])
    >>> gait & MassFunction({"run": 0.75, ("walk", "run"): 0.25})
    MassFunction({'walk': 0.2, 'run': 0.6, ...: 0.2}, frame=('walk', 'run'))
    """

    __slots__ = ()

    # Making one

    @classmethod
    def vacuous(cls, frame: Iterable[Hashable]) -> Self:
        """Total ignorance: all the mass on the frame."""
        return cls({...: 1}, frame)

    @classmethod
    def _inverted(
        cls, invert: Callable[[Table], Floats], given: BySet, frame: Any, what: str, ends: tuple[int, int]
    ) -> Self:
        """Invert a function of the listed sets. `ends` are its defaults for the empty set and the frame."""
        named = frame_for(given, frame)
        bitmasks, numbers = numbers_by_set(named, given, what)
        by_set = {0: ends[0], named.form.frame: ends[1]} | dict(zip(bitmasks, numbers.tolist(), strict=True))
        sets: Sets = ListedSets(len(named.classes), by_set)
        if len(by_set) > named.form.frame:
            sets = named.form.table([], every=True)[1]
        masses = invert(Table(np.array([by_set[bitmask] for bitmask in sets.bitmasks], dtype=float), sets))
        on_sets = sets.complements() if invert is inverses.from_plausibility else sets
        return cls._of(named.form.from_table(masses, on_sets), named)

    @classmethod
    def from_belief(cls, beliefs: BySet, frame: Iterable[Hashable] | None = None) -> Self:
        """Masses from the beliefs of some sets, among which must be every focal set but the frame."""
        return cls._inverted(inverses.from_belief, beliefs, frame, "belief", (0, 1))

    @classmethod
    def from_plausibility(cls, plausibilities: BySet, frame: Iterable[Hashable] | None = None) -> Self:
        """Masses from the plausibilities of some sets, among which must be each focal set's complement."""
        return cls._inverted(inverses.from_plausibility, plausibilities, frame, "plausibility", (0, 1))

    @classmethod
    def from_commonality(cls, commonalities: BySet, frame: Iterable[Hashable] | None = None) -> Self:
        """Masses from the commonalities of some sets, among which must be every focal set."""
        return cls._inverted(inverses.from_commonality, commonalities, frame, "commonality", (1, 0))

    @classmethod
    def from_weights(cls, weights: BySet, frame: Iterable[Hashable] | None = None) -> Self:
        """Masses from canonical weights. A set that is not listed has the weight 1."""
        named = frame_for(weights, frame)
        bitmasks, numbers = numbers_by_set(named, weights, "weight")
        _, sets = named.form.table([], also=bitmasks, closed=True)
        values = np.ones(len(sets.bitmasks))
        values[sets.places(bitmasks)] = numbers
        return cls._of(named.form.from_table(canonical.from_weights(Table(values, sets)), sets), named)

    @classmethod
    def generalised_bayes(cls, likelihoods: Mapping[Hashable, float], *, normalise: bool = True) -> Self:
        """Masses from the plausibility of an observation given each class, by Smets's theorem."""
        named = frame_of(list(likelihoods))
        values = as_fractions(list(likelihoods.values()), "likelihoods")
        return cls._of(revision.rule_out_classes(named.form, values, normalise, "raise"), named)

    # Reading one

    def belief(self, classes: Classes) -> float:
        """The mass of the non-empty subsets of this set."""
        within, focal, total = self._frame.bitmask(classes), self._focal, 0.0
        if 2 << within.bit_count() < len(focal):  # It has far fewer subsets than there are focal sets.
            subset = within
            while subset:
                total += focal.get(subset, 0.0)
                subset = (subset - 1) & within
        else:
            for bitmask, mass in focal.items():
                if bitmask & within == bitmask and bitmask:
                    total += mass
        return total if total < 1 else 1.0

    def plausibility(self, classes: Classes) -> float:
        """The mass of the sets that meet this set."""
        target, total = self._frame.bitmask(classes), 0.0
        for bitmask, mass in self._focal.items():
            if bitmask & target:
                total += mass
        return total if total < 1 else 1.0

    def commonality(self, classes: Classes) -> float:
        """The mass of the supersets of this set."""
        inner = self._frame.bitmask(classes)
        return min(sum((mass for bitmask, mass in self._focal.items() if bitmask & inner == inner), 0.0), 1.0)

    def __str__(self) -> str:
        """A table of the focal sets, the largest mass first."""
        rows = [("Set", "Mass", "Belief", "Plausibility")]
        for bitmask in self._largest():
            names = list(self._frame.names(bitmask))
            figures = (self._focal[bitmask], self.belief(names), self.plausibility(names))
            mass, belief, plausibility = (f"{x:.4f}" if x >= 1e-4 or not x else f"{x:.0e}" for x in figures)
            rows.append((self._frame.label(bitmask), mass, belief, plausibility))
        width = max(len(label) for label, *_ in rows)
        lines = [f"{label:{width}}  {mass:>6}  {bel:>6}  {pl:>12}" for label, mass, bel, pl in rows]
        hidden = len(self._focal) - len(rows) + 1
        return "\n".join([*lines, f"and {hidden:,} more with less mass"] if hidden else lines)

    def _table(self, **options: Any) -> Table:
        values, sets = self._frame.form.table([self._focal], **options)
        return Table(values[0], sets)

    def _by_class(self, values: Floats) -> dict[Hashable, float]:
        return dict(zip(self.frame, values.tolist(), strict=True))

    def pignistic(self) -> dict[Hashable, float]:
        return self._by_class(functions.pignistic(self._table()))

    def contour(self) -> dict[Hashable, float]:
        return self._by_class(functions.contour(self._table()))

    def entropy(self, kind: str = "deng") -> float:
        return float(uncertainty.entropy(self._table(), kind))

    def canonical_weights(self) -> dict[tuple[Hashable, ...], float]:
        """The sets whose weight is not 1, with their weights."""
        table = self._table(closed=True)
        weights = zip(table.sets.bitmasks, canonical.canonical_weights(table).tolist(), strict=True)
        return {self._frame.names(bitmask): weight for bitmask, weight in weights if weight != 1}

    def jousselme(self, second: Self) -> float:
        (mine, theirs), sets = self._frame.form.table([self._focal, self._aligned(second)])
        return float(distance.jousselme(Table(mine, sets), Table(theirs, sets)))

    # Deciding

    def expected_utility(self, utilities: ByClass) -> float:
        return float(grades.expected_utility(self._table(), self._frame.in_order(utilities, "utility")))

    def utility_interval(self, utilities: ByClass) -> tuple[float, float]:
        lower, upper = grades.utility_interval(self._table(), self._frame.in_order(utilities, "utility"))
        return float(lower), float(upper)

    def _acts(self, loss: Any) -> tuple[tuple[Hashable, ...], Any]:
        """The names of the acts, and the loss as a matrix. The rows of a matrix are named by their number."""
        if loss is None:
            return self.frame, None
        if hasattr(loss, "iterrows"):  # a data frame, with a row for each act
            loss = dict(loss.iterrows())
        if isinstance(loss, Mapping):
            return tuple(loss), [self._frame.in_order(row, "loss") for row in loss.values()]
        return tuple(range(len(members(loss)))), loss

    def expected_losses(self, loss: Loss = None) -> dict[Hashable, decisions.Losses]:
        """For each act, its lower, pignistic and upper expected loss."""
        acts, matrix = self._acts(loss)
        losses = np.transpose(decisions.expected_losses(self._table(), matrix)).tolist()
        return {act: decisions.Losses(*three) for act, three in zip(acts, losses, strict=True)}

    def decide(
        self, criterion: str = "pignistic", loss: Loss = None, *, pessimism: float = 0.5
    ) -> tuple[Hashable, ...]:
        """The acts that one of `CRITERIA` keeps. Without `loss`, the acts are the classes."""
        acts, matrix = self._acts(loss)
        kept = decisions.decide(self._table(), criterion, matrix, pessimism=pessimism)
        return tuple(act for act, keep in zip(acts, kept, strict=True) if keep)

    # Revising

    def _changed(self, change: Callable[[Table], Floats], **options: Any) -> Self:
        table = self._table(**options)
        return self._of(self._frame.form.from_table(change(table), table.sets), self._frame)

    def normalise(self) -> Self:
        return self._changed(functions.normalise)

    def correlation_belief(self) -> Self:
        return self._changed(softening.correlation_belief, every=True)

    def discount(self, reliability: float) -> Self:
        if np.ndim(reliability):
            raise EvinetError("reliability must be one number; contextual_discount takes one for each class")
        return self._changed(lambda table: revision.discount(table, reliability))

    def contextual_discount(self, reliabilities: ByClass) -> Self:
        """`reliabilities` maps a class, or a set of them, to the reliability when the truth is there.

        The source is fully reliable in the classes that are not named.
        """
        if not isinstance(reliabilities, Mapping):
            listed = members(self._frame.in_order(reliabilities, "reliability"))
            if len(listed) != len(self.frame):
                raise EvinetError(
                    f"give a reliability for each of {len(self.frame)} classes; got {len(listed)}"
                )
            return self.contextual_discount(dict(zip(self.frame, listed, strict=True)))  # type: ignore[arg-type]
        bitmasks, numbers = numbers_by_set(self._frame, reliabilities, "reliability")
        contexts = dict(zip(bitmasks, as_fractions(numbers, "reliabilities").tolist(), strict=True))
        return self._of(revision.discount_in_contexts(self._frame.form, self._focal, contexts), self._frame)

    def condition(self, classes: Classes, *, normalise: bool = True) -> Self:
        """Dempster's conditioning on the truth being among these classes."""
        event = self._frame.bitmask(classes)
        return self._of(
            revision.restrict(self._frame.form, self._focal, event, normalise, "raise"), self._frame
        )

    # Combining

    def _with(self, others: Iterable[Self]) -> Prepared:
        return Prepared(self._frame.form, [self._focal, *map(self._aligned, others)])

    def combine(self, *others: Self, rule: str = "dempster", **options: Any) -> Self:
        """Fuse this source and the others, in that order. The rules and options are `evinet.combine`'s."""
        if rule == "dempster" and len(others) == 1 and not options:
            # For two small sources, looking up the rule would take as long as running it.
            frame = self._frame
            if fused := pairs.intersect((self._focal, self._aligned(others[0])), len(frame.classes), True):
                return self._of(fused, frame)
        result: Masses = rules.combine(self._with(others), rule, **options)
        return self._of(result, self._frame)

    def __and__(self, other: Self) -> Self:
        return self.combine(other)

    def __or__(self, other: Self) -> Self:
        return self.combine(other, rule="disjunctive")

    def conflict(self, *others: Self) -> float:
        return float(conjunctive.conflict(self._with(others)))

    def credibility(self, *others: Self) -> Floats:
        return averaging.credibility(self._with(others))

    def evidential_reasoning(self, *others: Self, **options: Any) -> tuple[Self, float]:
        """What `combine` gives for ER or MICER, and with it the residual support."""
        fused: Masses
        fused, residual = er.evidential_reasoning(self._with(others), **options)
        return self._of(fused, self._frame), float(residual)
