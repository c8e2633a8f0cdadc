"""What an aggregator holds in memory about its site: always what the database says, or else thrown away."""

from functools import partial
from typing import Any

import numpy as np
from sqlalchemy import Connection, func, select, update

from evinet.aggregator.intake import Intake, Sender, Stream
from evinet.aggregator.watching import SAVE_EVERY, AlarmChanges, Asset
from evinet.alarms import AssetWatch, Rules
from evinet.fleet.rounds import Fused, Rounds, fuse
from evinet.model import Model
from evinet.site.folder import Site
from evinet.store import outcomes, schema
from evinet.store.database import Store, StoreError
from evinet.store.decoding import Reading
from evinet.store.models import Catalogue
from evinet.store.readings import Shelf
from evinode import wire


class SiteState:
    """Each method runs inside the caller's transaction. If that fails, this object is void."""

    def __init__(self, site: Site, store: Store, model: Model, rule: str) -> None:
        self._site, self._store, self._model, self._rule = site, store, model, rule
        self.site_id = schema.id_of(site.name)
        self.shelf = Shelf(store)
        self._rules = Rules.for_model(model)
        self._catalogue = Catalogue()
        self._catalogue.models[model.id] = model
        self.decoder = self._catalogue.decoder(model.id)
        self.senders: dict[str, Sender] = {}
        self.assets: dict[str, Asset] = {}
        self._node_of_stream: dict[int, str] = {}
        self._node_rows: dict[int, tuple[Any, ...]] = {}
        self.deserted: dict[str, Asset] = {}  # have lost a node, and their new state is yet to be told
        self.revision = -1  # of the site's folder, when it was last followed
        self.next_event = 1

    def _rows(self, db: Connection, table: Any) -> list[Any]:
        return list(db.execute(select(table).where(table.c.site_id == self.site_id)))

    def load(self, db: Connection, changes: AlarmChanges, database_id: str) -> float | None:
        """Read everything, and return when an aggregator last showed life here, in Unix seconds."""
        model = self._model
        own = db.execute(select(schema.sites).where(schema.sites.c.id == self.site_id)).first()
        if not own or own.database_id != database_id:
            raise StoreError(f"{self._store.name} is no longer the database of site {self._site.name}")
        self._store.insert(db, schema.models, [(model.id, model.to_json())], on_conflict="ignore")
        chosen = update(schema.sites).values(model_id=model.id, rule=self._rule)
        db.execute(chosen.where(schema.sites.c.id == self.site_id))
        self._catalogue.refresh(db)
        last = select(func.max(schema.events.c.position)).where(schema.events.c.site_id == self.site_id)
        self.next_event = (db.scalar(last) or 0) + 1

        self._node_rows = {row.id: tuple(row) for row in self._rows(db, schema.nodes)}
        by_id = {node_id: Sender(row[2], node_id) for node_id, row in self._node_rows.items()}
        self.senders = {sender.name: sender for sender in sorted(by_id.values(), key=lambda s: s.name)}
        for row in self._rows(db, schema.streams):
            sender = by_id[row.node_id]
            sender.adopt(Stream.from_row(row, sender.name))
            self._node_of_stream[row.id] = sender.name

        saved = {row.asset_id: row for row in self._rows(db, schema.watches)}
        rules = {model.id: self._rules}
        for asset_id, _, name in sorted(self._rows(db, schema.assets), key=lambda row: row.name):
            row = saved[asset_id]
            decoder = self._catalogue.decoder(row.model_id)
            if row.model_id not in rules:
                rules[row.model_id] = Rules.for_model(decoder.model)
            asset = Asset(name, asset_id, AssetWatch.from_bytes(row.state, rules[row.model_id]))
            asset.serial, asset.saved_serial, asset.since_ms = row.serial, row.serial, row.since_ms
            unsaved = self.shelf.after(db, asset_id, row.serial, row.since_ms)
            changes.replay(asset, unsaved, decoder, self._node_of_stream)
            if row.model_id != model.id:
                asset.watch = AssetWatch.from_bytes(asset.watch.to_bytes(), self._rules)
                changes.add(asset, ())
            self.assets[name] = asset
        for sender in self.senders.values():
            if (stream := sender.newest) and stream.asset and stream.latest:
                self.assets[stream.asset].latest[sender.name] = stream.latest
        heard = [stream.heard_ms for sender in self.senders.values() for stream in sender.streams.values()]
        return max([own.heartbeat_ms or 0, *heard]) / 1000 or None

    def follow_site(self, db: Connection, changes: AlarmChanges, now_ms: int) -> None:
        """Take in the nodes and models that have been provisioned or revoked since the last look."""
        site, insert = self._site, partial(self._store.insert, db)
        self.revision = site.revision
        for model_id in site.model_ids():
            if model_id not in self._catalogue.models and (model := site.model(model_id)):
                self._catalogue.models[model_id] = model
                insert(schema.models, [(model_id, model.to_json())], on_conflict="ignore")
        node_rows, asset_rows = [], []
        for node in site.nodes():
            if not (sender := self.senders.get(node.name)):
                sender = Sender(node.name, schema.id_of(site.name, "node", node.name))
                self.senders[node.name] = sender
            if node.revoked or sender.generation not in (-1, node.generation):
                self._dismiss(db, sender, changes, now_ms)
            if not node.revoked and not sender.signer:
                sender.signer = wire.Signer(site.credentials(node).key)
            sender.generation, sender.assets = -1 if node.revoked else node.generation, node.assets
            row = sender.id, self.site_id, node.name, node.asset, node.revoked
            if row != self._node_rows.get(sender.id):
                self._node_rows[sender.id] = row
                node_rows.append(row)
            for name in node.assets:
                if name not in self.assets:
                    watch = AssetWatch(name, self._rules, site.name)
                    asset = self.assets[name] = Asset(name, schema.id_of(site.name, "asset", name), watch)
                    asset_rows.append((asset.id, self.site_id, name))
                    changes.add(asset, ())
        insert(schema.nodes, node_rows, on_conflict="replace")
        insert(schema.assets, asset_rows)

    def _dismiss(self, db: Connection, sender: Sender, changes: AlarmChanges, now_ms: int) -> None:
        """A revoked node is no longer heard, and what it said last no longer counts."""
        speaking = [stream for stream in sender.streams.values() if stream.asset]
        for stream in speaking:
            asset = self.assets[str(stream.asset)]
            if asset.latest.pop(sender.name, None):
                self.deserted[asset.name] = asset
            changes.add(asset, asset.watch.forget(sender.name, now_ms / 1000))
            stream.asset = stream.latest = None
        sender.signer = sender.newest = None
        rows = [stream.to_row(self.site_id) for stream in speaking]
        self._store.insert(db, schema.streams, rows, on_conflict="replace")

    def judge(self, db: Connection, intake: Intake, changes: AlarmChanges) -> tuple[Rounds, Fused | None]:
        """Fuse the new readings, show them to the alarm logic, and store them."""
        intake.check_repeats(partial(self.shelf.records, db))
        for stream in intake.streams.values():
            self._node_of_stream[stream.id] = stream.node
        rounds, fused, stored = Rounds(), None, partial(self._stored, db)
        for name, arrivals in intake.arrivals.items():
            asset = self.assets[name]
            rounds.add_arrivals(name, arrivals, asset.latest, asset.watch.health, stored)
        if rounds.new:
            fused = fuse(rounds, self.decoder, self._rule)
            self.shelf.add(
                db, self._observe(rounds, fused, intake, changes), len(intake.arrivals), len(self.assets)
            )
            self._keep_latest(intake, changes)
        rows = [stream.to_row(self.site_id) for stream in intake.streams.values()]
        self._store.insert(db, schema.streams, rows, on_conflict="replace")
        rows = [(notice.id, self.site_id, *notice[1:]) for notice in intake.notices]
        self._store.insert(db, schema.notices, rows, on_conflict="ignore")
        return rounds, fused

    def _stored(self, db: Connection, asset: str, start_ms: int, end_ms: int) -> list[Reading]:
        rows = self.shelf.of_period(db, self.assets[asset].id, start_ms, end_ms)
        names = self._node_of_stream
        return [
            Reading(time, every, model, record, names[stream]) for time, every, model, record, stream in rows
        ]

    def _observe(self, rounds: Rounds, fused: Fused, intake: Intake, changes: AlarmChanges) -> list[Any]:
        """Show each new reading to its asset's watch, and return the rows of the table `readings`."""
        places, at, slots = np.array(rounds.new, np.intp).reshape(-1, 3).T
        packed = outcomes.pack(self._model, fused.diagnoses, at, slots, intake.now_ms)
        size, joined = packed.itemsize, bytearray(packed.data)  # bytearrays are the quickest to bind
        blobs = [joined[start : start + size] for start in range(0, len(joined), size)]
        model_ids = {key: bytearray(key) for key in intake.model_ids}
        own, now = fused.decoded.values[places].tolist(), intake.now_ms / 1000
        assets, readings = [self.assets[name] for name in rounds.assets], rounds.readings
        arrivals = map(readings.__getitem__, rounds.new[::3]), map(assets.__getitem__, rounds.new[1::3])
        rows = []
        for reading, asset, blob, verdict, values in zip(
            *arrivals, blobs, packed["verdict"].tolist(), own, strict=True
        ):
            time_ms, every_ms, model_id, record, node, dated, stream, number, in_order = reading
            serial = 0
            if in_order:
                asset.serial = serial = asset.serial + 1
                events = asset.watch.observe(
                    node, time_ms / 1000, values, verdict, every_ms / 1000, dated, now
                )
                if events or time_ms < asset.since_ms or serial >= asset.saved_serial + SAVE_EVERY:
                    changes.add(asset, events)
            rows.append(
                (
                    asset.id,
                    time_ms,
                    stream,
                    number,
                    +dated,
                    every_ms,
                    model_ids[model_id],
                    record,
                    serial,
                    blob,
                )
            )
        for place in places[fused.decoded.senseless[places]].tolist():
            text = "an impossible value was taken as not measured; the reading is stored as it came"
            intake.notify(readings[place].node, "value", text, readings[place].time_ms // 86_400_000)
        return rows

    def _keep_latest(self, intake: Intake, changes: AlarmChanges) -> None:
        """Hold each node's latest reading, at the one asset that the node now serves."""
        for stream, name, reading in intake.latest.values():
            node, sender = stream.node, self.senders[stream.node]
            stream.asset, stream.latest, stream.trust = name, reading, self.assets[name].watch.health(node)
            sender.adopt(stream)
            if sender.newest is stream:
                self.assets[name].latest[node] = reading
            if len(sender.assets) > 1 and sender.newest:
                for left in (self.assets[other] for other in sender.assets if other != sender.newest.asset):
                    if left.latest.pop(node, None) or node in intake.arrivals.get(left.name, ()):
                        self.deserted[left.name] = left
                        changes.add(left, left.watch.forget(node, intake.now_ms / 1000))
