"""Taking in changes to a site while no aggregator runs."""

from evinet.aggregator.aggregator import Aggregator
from evinet.alarms import Event
from evinet.site.folder import Site
from evinet.store.database import SiteTakenError, Store, StoreError
from evinet.store.sites import read_sites


def settle(site: Site, store: Store) -> list[Event] | None:
    """Be the site's aggregator for a moment, and return the alarm events that came of it.

    Return None if an aggregator is running, which takes the changes in by itself.
    """
    try:
        store.writer(site.name).close()
    except SiteTakenError:
        return None
    with store.reading() as db:
        rule = next((row.rule for row in read_sites(db, site.name).values() if row.rule), "micer")
    events: list[Event] = []
    with Aggregator(site, store, site.default_model(), rule=rule) as aggregator:
        aggregator.listeners.append(lambda batch: events.extend(batch.events))
        aggregator.tick(judge_silence=False)
        if aggregator.problem and not aggregator.standing_by:
            raise StoreError(aggregator.problem)
    return events
