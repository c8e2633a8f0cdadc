"""All that evinet knows about transformers: gas limits, condition, findings and the classical methods.

The figures were checked between public implementations, not against the standards, so nothing here claims
conformance.
"""

from evinet.gas.findings import FINDINGS
from evinet.gas.limits import TYPICAL_YEARLY_RISE, limits_for, steps_for
from evinet.gas.methods import (
    METHOD_TITLES,
    PENTAGONS,
    TRIANGLES,
    ZONE_CLASSES,
    ZONE_DESCRIPTIONS,
    ZONES,
    classical,
    duval_baseline,
    zone_codes,
    zone_names,
)
from evinet.gas.names import (
    CLASSES,
    DESCRIPTIONS,
    GASES,
    NORMAL_LIMITS_PPM,
    OTHER_GASES,
    is_transformer,
)
from evinet.gas.status import StatusContext

__all__ = [
    "CLASSES",
    "DESCRIPTIONS",
    "FINDINGS",
    "GASES",
    "METHOD_TITLES",
    "NORMAL_LIMITS_PPM",
    "OTHER_GASES",
    "PENTAGONS",
    "TRIANGLES",
    "TYPICAL_YEARLY_RISE",
    "ZONES",
    "ZONE_CLASSES",
    "ZONE_DESCRIPTIONS",
    "StatusContext",
    "classical",
    "duval_baseline",
    "is_transformer",
    "limits_for",
    "steps_for",
    "zone_codes",
    "zone_names",
]
