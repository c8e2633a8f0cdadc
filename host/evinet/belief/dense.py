"""The dense form of a mass function: an array with an entry for every set, and any leading batch axes."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from evinet.belief import checks, choices, product, proportional
from evinet.belief.checks import Floats
from evinet.belief.sets import AllSets, Sets
from evinet.belief.subsets import NOISE, along_each_class, set_totals
from evinet.errors import EvinetError

MAX_DUBOIS_PRADE_CLASSES = 14

_NO_TERMS = np.empty((3, 0, 0))
_NUMBERS_AT_ONCE = 1 << 17


def flat(sources: Floats) -> Floats:
    """Sources with exactly one batch axis."""
    return np.ascontiguousarray(sources).reshape(-1, *sources.shape[-2:])


def focal_masses(masses: Floats) -> choices.Focal:
    """The entries of one mass function that are above zero, by index."""
    places = np.flatnonzero(masses > 0)
    return dict(zip(places.tolist(), masses[places].tolist(), strict=True))


def _fuse(sources: Floats, terms: Floats, normalise: bool) -> tuple[Floats, Floats]:
    batch, length = sources.shape[:-2], sources.shape[-1]
    result, residuals = np.empty((*batch, length)), np.empty(batch)
    product.fuse(flat(sources), terms, normalise, result.reshape(-1, length), residuals.reshape(-1))
    return result, residuals


class Dense:
    """The operations that the rules are built from. Sources are (..., sources, 2**n), masses (..., 2**n)."""

    refuse_conflict = staticmethod(checks.refuse_conflict)

    def __init__(self, n_classes: int) -> None:
        self.n_classes = n_classes
        self.frame = (1 << n_classes) - 1

    def shape(self, sources: Floats) -> tuple[int, ...]:
        """The shape of an array that has one number for each source."""
        return sources.shape[:-1]

    def split(self, sources: Floats) -> Sequence[Floats]:
        return [sources[..., i, :] for i in range(sources.shape[-2])]

    def stack(self, masses: Sequence[Floats]) -> Floats:
        shape = masses[0].shape
        if any(each.shape != shape for each in masses):
            shape = checks.common_shape(**{f"source {i}": each.shape for i, each in enumerate(masses)})
        sources = np.empty((*shape[:-1], len(masses), shape[-1]))
        for i, each in enumerate(masses):
            sources[..., i, :] = each
        return sources

    def two_sets(self, first: int, second: int, share: ArrayLike) -> Floats:
        """The mass function with `share` on the first set, and the rest on the second."""
        share = np.asarray(share)
        checks.check_size(share.size << self.n_classes, "these mass functions")
        masses = np.zeros((*share.shape, self.frame + 1))
        masses[..., first] = share
        masses[..., second] += 1 - share
        return masses

    def complement(self, masses: Floats) -> Floats:
        """Move each mass, of one mass function or of sources, to the complement of its set."""
        return masses[..., ::-1].copy()

    def table(
        self, sources: Floats, *, also: Iterable[int] = (), closed: bool = False, every: bool = False
    ) -> tuple[Floats, Sets]:
        """The sources as an array, and the sets of its columns.

        Those include the sets `also`, the intersection of any of them if `closed`, and all sets if `every`.
        """
        return sources, AllSets(self.n_classes)

    def from_table(self, values: Floats, sets: Sets) -> Floats:
        """One mass function, or sources, from an array like `table`'s."""
        return values

    def intersect(self, sources: Floats, *, normalise: bool = False) -> Floats:
        """Send each product of masses to the intersection of its sets."""
        return _fuse(sources, _NO_TERMS, normalise)[0]

    def reason(self, sources: Floats, terms: Floats) -> tuple[Floats, Floats]:
        """Run the ER recursion with these factors. Returns the masses and the residual."""
        masses, residuals = _fuse(sources, terms, True)
        return masses, residuals[()]

    def conflict(self, masses: Floats) -> Floats:
        return masses[..., 0][()].copy()

    def conflict_to_frame(self, masses: Floats) -> Floats:
        masses[..., -1] += masses[..., 0]
        masses[..., 0] = 0
        return masses

    def share_conflict(self, masses: Floats, claims: Floats) -> Floats:
        """Move the mass of the empty set to other sets, in proportion to their claims."""
        # Nothing is claimed only if the conflict is below rounding error. The frame takes that.
        claims[..., -1] += ~claims.any(axis=-1)
        returned = masses[..., :1] * (claims / claims.sum(axis=-1, keepdims=True))
        masses[..., 0] = 0
        return masses + returned

    def union_claims(self, sources: Floats) -> Floats:
        """As `choices.disjoint_unions`, in time that is linear in the number of sources."""
        if self.n_classes > MAX_DUBOIS_PRADE_CLASSES:
            raise EvinetError(
                f"on arrays the Dubois-Prade rule needs 3**n numbers for n classes, so it takes at most "
                f"{MAX_DUBOIS_PRADE_CLASSES} classes; got {self.n_classes}. A MassFunction may have more"
            )
        # A class is in none of the chosen sets, in all of them, or free. For each of these 3**n patterns the
        # mass is a product over the sources. Then "in some but not all" is free - none - all.
        free_within = set_totals(2 * 3.0 ** np.arange(self.n_classes)).astype(np.intp)
        rows = flat(sources)
        claims = np.empty((len(rows), self.frame + 1))
        step = max(_NUMBERS_AT_ONCE // 3**self.n_classes, 1)
        for start in range(0, len(rows), step):
            patterns = np.ones(1)
            for source in rows[start : start + step].swapaxes(0, 1):
                patterns = patterns * along_each_class(source, ((1, 0), (0, 1), (1, 1)))
            unions = along_each_class(patterns, ((1, 0, 0), (-1, -1, 1)))
            claims[start : start + step] = unions * (unions > NOISE * patterns[:, free_within])
        return claims.reshape(*sources.shape[:-2], self.frame + 1)

    def proportional_claims(self, sources: Floats, *, multiply_repeats: bool) -> Floats:
        """As `choices.proportional_claims`. For PCR6 the time is linear in the number of sources."""
        rows = flat(sources)
        if multiply_repeats and rows.shape[1] > 2:
            claims = np.zeros((len(rows), self.frame + 1))
            for row, out in zip(rows, claims, strict=True):
                found = choices.proportional_claims(list(map(focal_masses, row)), multiply_repeats=True)
                out[list(found)] = list(found.values())
        else:
            claims = proportional.claims(rows)
        return claims.reshape(*sources.shape[:-2], self.frame + 1)
