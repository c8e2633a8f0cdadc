"""Every combination rule, by name."""

from collections.abc import Callable
from typing import Any

from evinet.belief import averaging, canonical, conjunctive, er, softening
from evinet.belief.checks import Floats, OnConflict, choose
from evinet.belief.forms import AnySources, Masses, as_sources, method_of_first
from evinet.errors import EvinetError

# A rule takes a form and checked sources in that form. Its options are its keyword-only parameters.
_RULES: dict[str, Callable[..., Masses]] = {
    "dempster": conjunctive.dempster,
    "conjunctive": conjunctive.conjunctive,
    "disjunctive": conjunctive.disjunctive,
    "yager": conjunctive.yager,
    "dubois_prade": conjunctive.dubois_prade,
    "pcr5": conjunctive.pcr5,
    "pcr6": conjunctive.pcr6,
    "cautious": canonical.cautious,
    "bold": canonical.bold,
    "murphy": averaging.murphy,
    "deng": averaging.deng,
    "wang": softening.wang,
    "jing_tang": softening.jing_tang,
    "cbf": softening.cbf,
    "er": er.er,
    "micer": er.micer,
}

RULES = tuple(_RULES)

_ADVICE = "discount the sources, or use a rule that keeps conflict, such as 'yager' or 'pcr6'"


@method_of_first
def combine(
    masses: AnySources, rule: str = "dempster", *, on_conflict: OnConflict = "raise", **options: Any
) -> Floats:
    """Fuse sources of evidence: (..., sources, 2**n) -> (..., 2**n).

    Parameters
    ----------
    masses : the mass function of each source, indexed by bitmask. Leading axes are a batch.
        A list of `MassFunction`s gives a `MassFunction`.
    rule : one of `RULES`.
    on_conflict : what to do where total conflict leaves the rule without an answer. "raise" raises
        `TotalConflictError`; "nan" fills that one fusion with NaN and keeps the rest of the batch.
    weights, reliabilities : for "er" and "micer"; from 0 to 1, broadcast to (..., sources). Either defaults
        to the other, and both to 1. A source with both 0 is ignored.
    dependence : for "micer"; the MIC of each source with the one before it, broadcast to (..., sources - 1).
        It acts only on sources whose reliability is below 1.
    pairwise : for "yager"; move the conflict to the frame after each source, not once at the end.
    normalise : for "cautious"; remove the mass of the empty set, as Dempster's rule does.

    Examples
    --------
    >>> combine([[0, 0.5, 0, 0.5], [0, 0, 0.75, 0.25]])
    array([0. , 0.2, 0.6, 0.2])
    >>> combine([[0, 1, 0, 0], [0, 0, 1, 0]], rule="er", weights=1, reliabilities=[0.9, 0.1])
    array([0. , 0.9, 0.1, 0. ])
    """
    function = choose(rule, _RULES, "rule")
    known = function.__kwdefaults__ or ()
    for option in options:
        if option not in known:
            raise EvinetError(
                f"rule {rule!r} has no option {option!r}; it takes {', '.join(known) or 'none'}"
            )
    form, sources = as_sources(masses)
    result = function(form, sources, **options)
    form.refuse_conflict(result, on_conflict, er.ADVICE if "reliabilities" in known else _ADVICE)
    return result
