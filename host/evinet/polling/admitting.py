"""Provisioning a plant's nodes and assets at their site."""

import logging
from collections import Counter
from functools import cache

from evinet.diagnosis import MAX_NODES
from evinet.errors import EvinetError
from evinet.polling.keys import Broker, Keys, Login, NodeKeys
from evinet.polling.plant import Plant
from evinet.site.folder import Site
from evinet.store.registry import ProvisionedAsset

log = logging.getLogger(__name__)


def admit(site: Site, plant: Plant, broker: Broker) -> Keys:
    """Give each node its key and its asset's model. A mistake in the plant leaves the site as it was."""
    written = {node: plant.asset(node) for node in plant.tables}
    try:
        id_of = site.asset_ids(written.values())
    except EvinetError as error:
        raise EvinetError(f"{plant.path}: asset {error}") from None
    assets = {node: id_of[name] for node, name in written.items()}
    for asset, count in Counter(assets.values()).most_common(1):
        if count > MAX_NODES:
            raise EvinetError(f"{plant.path}: asset {asset} has {count} nodes; the limit is {MAX_NODES}")

    known, load, usual = site.provisioned_assets(), cache(site.model), site.default_model()
    own = {key: load(asset.model_id) for key, asset in known.items() if asset.model_id is not None}
    models = {node: own.get(asset) or usual for node, asset in assets.items()}
    for node, model in models.items():
        plant.settings(node, model.features)

    for before in site.nodes():
        if not before.revoked and assets.get(before.name, before.asset) != before.asset:
            log.warning("node %s moves from asset %s to %s", before.name, before.asset, assets[before.name])
    used = {model.id.hex(): model for model in models.values()}
    for model in used.values():
        site.add_model(model)
    # The names go first, for a running aggregator registers an asset as soon as a node is provisioned for it.
    with site.registry.changing():
        for name, key in id_of.items():
            if key not in known:
                known[key] = ProvisionedAsset(key, name, None)
                site.registry.put_asset(known[key])
    nodes = {
        node: NodeKeys(
            asset_id=assets[node],
            asset_as_written=written[node],
            model=models[node].id.hex(),
            key=granted.key,
            login=Login(username=granted.username, password=granted.password),
        )
        for node, granted in site.provision_all(assets).items()
    }
    tables = {key: model.node_tables() for key, model in used.items()}
    return Keys(site=site.name, broker=broker, nodes=nodes, models=tables)
