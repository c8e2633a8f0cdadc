"""Sharing out conflict by visiting each choice of one focal set from every source.

Each function returns claims: how much of the conflict goes to each set.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Sequence

from evinet.errors import EvinetError

#: The masses of the focal sets, by bitmask.
Focal = dict[int, float]

MAX_CHOICES = 1_000_000


def count_choices(sources: Sequence[Focal]) -> int:
    return math.prod(map(len, sources))


def _check_count(count: int, rule: str) -> None:
    if count > MAX_CHOICES:
        raise EvinetError(
            f"{rule} would visit more than {MAX_CHOICES:,} choices of one focal set from each source; "
            "combine fewer sources at a time"
        )


def disjoint_unions(sources: Sequence[Focal]) -> Focal:
    """Dubois and Prade's claims: a product of masses whose sets share no class goes to their union."""
    # The choices so far, merged where they have the same intersection and the same union.
    chosen = {(bitmask, bitmask): mass for bitmask, mass in sources[0].items()}
    for source in sources[1:]:
        _check_count(len(chosen) * len(source), "the Dubois-Prade rule")
        before, chosen = chosen, defaultdict(float)
        for (common, union), product in before.items():
            for bitmask, mass in source.items():
                chosen[common & bitmask, union | bitmask] += product * mass
    return {union: product for (common, union), product in chosen.items() if not common}


def proportional_claims(sources: Sequence[Focal], *, multiply_repeats: bool) -> Focal:
    """Each conflicting product goes back to the sets that made it, in proportion to their masses.

    A set that several sources chose counts with the sum of their masses in PCR6, and the product in PCR5.
    """
    _check_count(count_choices(sources), "PCR5" if multiply_repeats else "PCR6")
    claims: Focal = defaultdict(float)
    for choice in itertools.product(*(source.items() for source in sources)):
        common, product = -1, 1.0
        for bitmask, mass in choice:
            common &= bitmask
            product *= mass
        if common or not product:
            continue
        weights: Focal = {}
        for bitmask, mass in choice:
            if bitmask not in weights:
                weights[bitmask] = mass
            elif multiply_repeats:
                weights[bitmask] *= mass
            else:
                weights[bitmask] += mass
        share = product / sum(weights.values())
        for bitmask, weight in weights.items():
            claims[bitmask] += share * weight
    return claims
