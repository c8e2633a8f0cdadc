"""An asset's trend as it is stored, for readers that hold no alarm state."""

import json

from evinet.assets import NORMAL
from evinet.diagnosis import Trend
from evinet.diagnosis.trends import Start


def trend_to_json(trend: Trend | None) -> str | None:
    return trend and json.dumps(trend._asdict() | {"starts": dict(trend.starts)})


def trend_from_json(text: str | None) -> Trend | None:
    if not text:
        return None
    fields = json.loads(text)
    starts = {name: Start(*start) for name, start in fields.get("starts", {}).items()}
    return Trend(
        **fields | {"rising": tuple(fields["rising"]), "blind": tuple(fields["blind"]), "starts": starts}
    )


def alike_but_for_rates(one: Trend | None, other: Trend | None) -> bool:
    """The rates change with every reading, and can wait until the alarm state is next saved."""
    quiet = Trend(NORMAL, {}, ())
    return (one or quiet)._replace(rates={}) == (other or quiet)._replace(rates={})
