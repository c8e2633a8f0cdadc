"""What an aggregator holds in memory about its site: always what the database says, or else thrown away."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from sqlalchemy import Connection

from evinet.aggregator.intake import Sender
from evinet.aggregator.watching import Recorder, WatchedAsset
from evinet.alarms import AssetWatch, Observation
from evinet.assets import Asset
from evinet.fleet.latest import latest_streams
from evinet.fleet.trends import trend_from_json
from evinet.model import Model
from evinet.site.folder import ProvisionedNode, Site
from evinet.store import alarms, schema
from evinet.store.assets import LogLine, Mute, RegisterEntry, add_to_log, read_assets, write_assets
from evinet.store.catalogue import Catalogue
from evinet.store.database import StoreError
from evinet.store.imports import with_imports
from evinet.store.models import reference_to
from evinet.store.nodes import NodeRow, Stream, read_nodes, read_streams, write_nodes, write_streams
from evinet.store.sites import next_revision, read_sites, set_destinations, update_site
from evinode import wire


class SiteState:
    """Each method runs inside the caller's transaction. If that fails, this object is void."""

    def __init__(self, site: Site, model: Model, rule: str) -> None:
        self.site, self.model, self.rule = site, model, rule
        self.site_id = schema.id_of(site.name)
        self.catalogue = Catalogue()
        self.recorder = Recorder(site.name, ())
        self.senders: dict[str, Sender] = {}
        self.assets: dict[str, WatchedAsset] = {}
        self.mutes: dict[WatchedAsset, Mute] = {}
        self.untold: dict[str, WatchedAsset] = {}  # their state changed with no new reading
        self.folder_revision = self.register_revision = -1  # when each was last followed
        self.last_alive: float | None = None  # when an earlier aggregator last showed life, in Unix seconds
        self.next_silence = 0.0  # no node falls silent before this time
        self._node_rows: dict[str, NodeRow] = {}

    def load(self, db: Connection, database_id: str, destinations: Sequence[str] | None) -> None:
        """Read everything. Without `destinations`, events go where they went under the last aggregator."""
        name = self.site.name
        own = read_sites(db, name).get(self.site_id)
        if not own or own.database_id != database_id:
            raise StoreError(f"the database is no longer that of site {name}")
        self.catalogue.refresh(db)
        self.catalogue.add(db, self.model)
        update_site(db, name, model_id=reference_to(self.model), rule=self.rule)
        if destinations is not None:
            set_destinations(db, name, destinations)
        self.recorder.destinations = own.destinations if destinations is None else destinations
        self.recorder.next_event = alarms.last_event_position(db, self.site_id) + 1

        self._node_rows = {row.name: row for row in read_nodes(db, name)}
        self.senders = {node: Sender(node) for node in self._node_rows}
        streams = read_streams(db, name)
        for stream in streams:
            self.senders[stream.node].streams[stream.epoch] = stream
        self._load_watches(db)
        for sender in self.senders.values():
            self.take_latest(sender)
        self.last_alive = (
            max([own.heartbeat_ms or 0, *(stream.heard_ms for stream in streams)]) / 1000 or None
        )

    def _load_watches(self, db: Connection) -> None:
        saved, by_row_id = alarms.read_watches(db, self.site_id), {}
        imported = with_imports(db, self.site.name)
        for entry in read_assets(db, self.site.name):
            if row := saved.get(entry.row_id):
                model = self.catalogue[entry.asset.model_id or b""]
                watch = AssetWatch.from_bytes(row.state, entry.asset, model)
                asset = WatchedAsset(
                    entry, model, watch, row.revision, saved_trend=trend_from_json(row.trend)
                )
                asset.has_imports = entry.row_id in imported
                self.assets[asset.id] = by_row_id[entry.row_id] = asset
        position = max((row.position for row in saved.values()), default=1)
        for line in alarms.read_journal(db, self.site_id):
            position = max(position, line.position + 1)
            if line.position >= saved[line.asset_id].position:
                observation = Observation.from_json(line.observation)
                self.recorder.replay(by_row_id[line.asset_id], line.position, observation)
        self.recorder.next_line = position

    def take_latest(self, sender: Sender) -> None:
        """Hold a node's latest reading at the one asset that it last reported for."""
        for label, stream in latest_streams(sender.streams.values()).items():
            if stream.asset in self.assets and stream.latest:
                self.assets[stream.asset].latest[label] = stream.latest

    def follow_folder(self, db: Connection, now_ms: int) -> None:
        """Take in the nodes, assets and models that were provisioned or revoked since the last look."""
        site = self.site
        self.folder_revision = site.revision
        for model_id in site.model_ids():
            if not self.catalogue.get(model_id) and (model := site.model(model_id)):
                self.catalogue.add(db, model)
        nodes = site.nodes()
        rows = [NodeRow(site.name, node.name, node.asset, node.revoked) for node in nodes]
        changed = [row for row in rows if row != self._node_rows.get(row.name)]
        write_nodes(db, changed)
        self._node_rows.update({row.name: row for row in changed})
        self._register_provisioned(db, {row.asset for row in changed if not row.revoked}, now_ms)
        for node in nodes:
            self._follow_node(db, node, now_ms)
        self.register_revision = -1  # so that merged assets are looked up again for the senders

    def _follow_node(self, db: Connection, node: ProvisionedNode, now_ms: int) -> None:
        sender = self.senders.setdefault(node.name, Sender(node.name))
        if node.revoked or sender.generation not in (None, node.generation):
            self._dismiss(db, sender, now_ms)
        if not node.revoked and not sender.signer:
            sender.signer = wire.Signer(self.site.credentials(node).key)
        sender.generation = None if node.revoked else node.generation
        sender.assets = {asset: asset for asset in node.assets}

    def _dismiss(self, db: Connection, sender: Sender, now_ms: int) -> None:
        """A revoked node is no longer heard, and what it said last no longer counts."""
        speaking = [stream for stream in sender.streams.values() if stream.asset]
        for stream in speaking:
            self.forget(self.assets[str(stream.asset)], sender.name, now_ms)
            stream.asset = stream.latest = stream.latest_number = stream.twin_ms = None
        sender.signer = None
        write_streams(db, self.site.name, speaking)

    def forget(self, asset: WatchedAsset, node: str, now_ms: int) -> None:
        """A node no longer serves this asset."""
        for label in [label for label, reading in asset.latest.items() if reading.source == node]:
            del asset.latest[label]
            self.untold[asset.id] = asset
        self.recorder.changed(asset, asset.watch.forget(node, now_ms / 1000))

    def _register_provisioned(self, db: Connection, newly_served: set[str], now_ms: int) -> None:
        """Give each asset that a node was flashed for its row, and every asset its model."""
        site, provisioned = self.site, self.site.provisioned_assets()

        def wanted() -> list[RegisterEntry]:
            entries = {entry.asset.id: entry for entry in read_assets(db, site.name)}
            changed = [
                RegisterEntry(
                    site.name, Asset(new.id, new.name, model_id=self._model_for(new.id, new.model_id, None))
                )
                for new in provisioned.values()
                if new.id not in entries
            ]
            for key, entry in entries.items():
                own = provisioned[key].model_id if key in provisioned else None
                asset = replace(
                    entry.asset,
                    model_id=self._model_for(key, own, entry.asset.model_id),
                    retired=entry.asset.retired and key not in newly_served,
                )
                changed += [replace(entry, asset=asset)] * (asset != entry.asset)
            return changed

        if wanted():
            revision = next_revision(db, site.name)
            entries = wanted()  # again, now that nobody else can change the register
            write_assets(db, site.name, entries, revision)
            text = "Added, since a node was provisioned for it."
            added = [entry.row_id for entry in entries if not entry.number]
            add_to_log(
                db, site.name, (LogLine(new, "change", now_ms, now_ms, revision, "", text) for new in added)
            )

    def _model_for(self, asset_id: str, own: bytes | None, present: bytes | None) -> bytes:
        """An asset's own model, or else the site's. It keeps its present one if the site's cannot read it."""
        if own is not None:
            return own
        if present is not None and not share_features(self.catalogue[present], self.model):
            self.site.describe_asset(asset_id, self.catalogue[present])
            return present
        return reference_to(self.model)

    def streams(self) -> Iterable[Stream]:
        return (stream for sender in self.senders.values() for stream in sender.streams.values())


def share_features(one: Model, other: Model) -> bool:
    return not set(one.features).isdisjoint(other.features)
