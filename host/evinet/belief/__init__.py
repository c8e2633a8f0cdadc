"""Belief arithmetic, on named mass functions and on arrays.

A `MassFunction` keeps its focal sets by name, on a frame of any size. An array keeps a mass function over n
classes as 2**n numbers indexed by bitmask: entry 0b101 is the mass of the set that holds classes 0 and 2, and
leading axes are a batch. Importing this package imports numpy only.
"""

from evinet.belief.averaging import credibility
from evinet.belief.canonical import canonical_weights, from_weights
from evinet.belief.checks import MAX_CLASSES, TotalConflictError
from evinet.belief.conjunctive import conflict
from evinet.belief.decisions import CRITERIA, decide, expected_losses
from evinet.belief.dependence import mic, mic_matrix
from evinet.belief.distance import jousselme
from evinet.belief.er import er_classes, evidential_reasoning
from evinet.belief.functions import (
    belief,
    commonality,
    contour,
    from_classes,
    normalise,
    pignistic,
    plausibility,
    rescale,
)
from evinet.belief.grades import expected_utility, reference_beliefs, utility_interval
from evinet.belief.inverses import from_belief, from_commonality, from_plausibility
from evinet.belief.joint import beliefs_from_counts, interdependence, maker, mler
from evinet.belief.named import MassFunction
from evinet.belief.revision import condition, contextual_discount, discount, generalised_bayes
from evinet.belief.rules import RULES, combine
from evinet.belief.softening import correlation_belief
from evinet.belief.subsets import singletons
from evinet.belief.uncertainty import ENTROPIES, entropy

__all__ = [
    "CRITERIA",
    "ENTROPIES",
    "MAX_CLASSES",
    "RULES",
    "MassFunction",
    "TotalConflictError",
    "belief",
    "beliefs_from_counts",
    "canonical_weights",
    "combine",
    "commonality",
    "condition",
    "conflict",
    "contextual_discount",
    "contour",
    "correlation_belief",
    "credibility",
    "decide",
    "discount",
    "entropy",
    "er_classes",
    "evidential_reasoning",
    "expected_losses",
    "expected_utility",
    "from_belief",
    "from_classes",
    "from_commonality",
    "from_plausibility",
    "from_weights",
    "generalised_bayes",
    "interdependence",
    "jousselme",
    "maker",
    "mic",
    "mic_matrix",
    "mler",
    "normalise",
    "pignistic",
    "plausibility",
    "reference_beliefs",
    "rescale",
    "singletons",
    "utility_interval",
]
