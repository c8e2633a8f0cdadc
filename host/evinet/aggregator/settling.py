"""Taking in changes to a site while no aggregator runs."""

from evinet.aggregator.aggregator import Aggregator
from evinet.site.folder import Site
from evinet.store.database import SiteTakenError, Store, StoreError
from evinet.store.sites import read_sites


def is_served(site: Site, store: Store) -> bool:
    """Whether an aggregator, in any process, holds the site."""
    try:
        store.writer(site.name).close()
    except SiteTakenError:
        return True
    return False


def settle(site: Site, store: Store) -> int:
    """Be the site's aggregator for a moment, and return how many alarms that raised or escalated.

    If an aggregator is running, do nothing: it takes the changes in by itself.
    """
    if is_served(site, store):
        return 0
    with store.reading() as db:
        rule = next((row.rule for row in read_sites(db, site.name).values() if row.rule), "micer")
    with Aggregator(site, store, site.default_model(), rule=rule) as aggregator:
        aggregator.tick(judge_silence=False)
        if aggregator.problem and not aggregator.standing_by:
            raise StoreError(aggregator.problem)
    return aggregator.counters["alarms_raised"]
