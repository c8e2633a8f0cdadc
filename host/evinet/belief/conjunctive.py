"""The rules that intersect or unite focal sets."""

import functools

from evinet.belief.checks import Floats
from evinet.belief.forms import AnySources, Form, Masses, Sources, as_sources, method_of_first


def conjunctive(form: Form, sources: Sources) -> Masses:
    """Each product of masses goes to the intersection of their sets, the empty set included."""
    return form.intersect(sources)


def dempster(form: Form, sources: Sources) -> Masses:
    """The conjunctive rule, divided by the mass that survives on non-empty sets."""
    return form.intersect(sources, normalise=True)


@method_of_first
def conflict(masses: AnySources) -> Floats:
    """K, the mass that the conjunctive rule leaves on the empty set: (..., sources, 2**n) -> (...)."""
    form, sources = as_sources(masses)
    found: Masses = form.conflict(conjunctive(form, sources))
    return found


def disjunctive(form: Form, sources: Sources) -> Masses:
    """Each product of masses goes to the union of their sets."""
    # De Morgan's law: the union is the complement of the intersection of the complements.
    return form.complement(conjunctive(form, form.complement(sources)))


def yager(form: Form, sources: Sources, *, pairwise: bool = False) -> Masses:
    """The conjunctive rule with its conflict moved to the frame: once, or after each source if `pairwise`."""
    if pairwise and form.shape(sources)[-1] > 2:
        return functools.reduce(lambda *two: yager(form, form.stack(two)), form.split(sources))
    return form.conflict_to_frame(conjunctive(form, sources))


def dubois_prade(form: Form, sources: Sources) -> Masses:
    """Each product of masses goes to the intersection of its sets or, if that is empty, to their union."""
    claims: Masses = form.union_claims(sources)
    return form.share_conflict(conjunctive(form, sources), claims)


def pcr6(form: Form, sources: Sources) -> Masses:
    """Each conflicting product goes back to the sets that made it, in proportion to their masses."""
    claims: Masses = form.proportional_claims(sources, multiply_repeats=False)
    return form.share_conflict(conjunctive(form, sources), claims)


def pcr5(form: Form, sources: Sources) -> Masses:
    """As PCR6, but a set that several sources chose counts with the product of their masses, not the sum."""
    claims: Masses = form.proportional_claims(sources, multiply_repeats=True)
    return form.share_conflict(conjunctive(form, sources), claims)
