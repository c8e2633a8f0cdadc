"""Warnings about alarms that would reach nobody."""

import shlex
from collections.abc import Collection, Iterator, Sequence

from evinet.diagnosis.wording import listed
from evinet.fleet.queries import Queries
from evinet.notify.pending import covers
from evinet.site.settings import Route
from evinet.store.outbox import count_letters


def abandoned_letters(queries: Queries, in_use: Collection[str]) -> Iterator[str]:
    """A destination that has been removed gets no new letters. Its old ones are kept, in case it returns."""
    with queries.store.reading() as db:
        counts = count_letters(db, queries.site or "")
    for name, count in counts.items():
        if name not in in_use:
            yield (
                f"{count:,} alarm event{'s' * (count != 1)} never went to {name}, which is no longer in use."
                f" Put it back, or run: evinet notify discard {shlex.quote(name)}"
            )


def gaps_in_routes(queries: Queries, routes: Sequence[Route]) -> Iterator[str]:
    assets = [entry.asset for entry in queries.entries() if entry.in_service]
    known = {asset.substation.casefold() for asset in assets}
    for name in dict.fromkeys(name for route in routes for name in route.substations):
        if name.strip().casefold() not in known:
            yield f"a route names the substation {name!r}, where there is no asset"
    alarming = [route for route in routes if route.severity != "none"]
    unheard = [asset.display_name for asset in assets if not any(covers(route, asset) for route in alarming)]
    if alarming and unheard:
        named = unheard[:3] + [f"{len(unheard) - 3:,} more"] * (len(unheard) > 3)
        yield f"no route takes the alarms of {listed(named)}"
