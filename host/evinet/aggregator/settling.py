"""Taking in changes to a site while no aggregator runs."""

from evinet.site.folder import Site
from evinet.store import alarms, schema
from evinet.store.assets import read_assets
from evinet.store.database import Store, StoreError
from evinet.store.nodes import NodeRow, read_nodes
from evinet.store.sites import read_sites


def settle(site: Site, store: Store) -> int:
    """Be the site's aggregator for a moment, and return how many alarms that raised or escalated.

    If an aggregator is running, do nothing: it takes the changes in by itself.
    """
    if _is_settled(site, store) or store.is_served(site.name):
        return 0
    from evinet.aggregator.aggregator import Aggregator  # takes longer to import than most commands to run

    with store.reading() as db:
        rule = next((row.rule for row in read_sites(db, site.name).values() if row.rule), "micer")
    with Aggregator(site, store, site.default_model(), rule=rule) as aggregator:
        aggregator.tick(judge_silence=False)
        if aggregator.problem and not aggregator.standing_by:
            raise StoreError(aggregator.problem)
    return aggregator.counters["alarms_raised"]


def _is_settled(site: Site, store: Store) -> bool:
    """Whether the database has all that the site's folder says, and the alarm states all that it says."""
    site_id = schema.id_of(site.name)
    with store.reading() as db:
        own = read_sites(db, site.name).get(site_id)
        entries = {entry.asset.id: entry for entry in read_assets(db, site.name)}
        reviewed, nodes = alarms.reviewed_revisions(db, site_id), read_nodes(db, site.name)
        is_acknowledged = bool(alarms.waiting_acknowledgements(db, site_id))
    return (
        own is not None
        and own.model_id == site.registry.site_model_id
        and not is_acknowledged
        and nodes == [NodeRow(site.name, node.name, node.asset, node.revoked) for node in site.nodes()]
        and all(reviewed.get(entry.row_id) == entry.revision for entry in entries.values())
        and all(
            asset.id in entries and asset.model_id in (None, entries[asset.id].asset.model_id)
            for asset in site.provisioned_assets().values()
        )
    )
