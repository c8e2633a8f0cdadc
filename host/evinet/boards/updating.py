"""The host's side of an update: a bundle sent to a node over MQTT, and followed until the node decides.

The node's reports say what it wants next, so the sender keeps no state and can take over from another.
"""

import hashlib
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from evinet.boards import firmware
from evinet.boards.chips import CHIPS, chip_named
from evinet.boards.settings import Settings
from evinet.errors import EvinetError
from evinet.model import Model
from evinet.mqtt.address import Endpoint
from evinet.mqtt.client import BrokerClient, BrokerError
from evinet.site.folder import ProvisionedNode, Site
from evinode import wire, wire_host, wire_update

REPEAT_S = 2.0
_FAILURES = {
    wire.ROLLED_BACK: "rolled the update back and runs as before: it did not start, did not reach an "
    "aggregator in time, or lost a sensor that worked (new firmware drops a driver of your own, "
    "unless --settings names it)",
    wire.DAMAGED: "received the update damaged and runs as before; send it again",
    wire.NO_SPACE: "has no room for the update and runs as before",
}


class UnansweredError(EvinetError):
    """The node is out of reach, which says nothing against the update."""


@dataclass(frozen=True)
class Change:
    """What to replace. Without a `model`, the node is brought to its asset's. It keeps the rest."""

    model: Model | None = None
    settings: Settings | None = None
    firmware: bool = False


class Conversation:
    """Signed messages to and from one node, over a link that is made again whenever it breaks."""

    def __init__(self, site: Site, node: ProvisionedNode, broker: Endpoint) -> None:
        self.signer = wire.Signer(site.credentials(node).key)
        self._up, self._down = (
            wire.topic(site.name, node.asset, node.name, way) for way in (wire.UP, wire.DOWN)
        )
        self._broker = broker
        self._link: BrokerClient | None = BrokerClient(broker, [self._up])

    def close(self) -> None:
        if self._link:
            self._link.close()
        self._link = None

    def ask(self, body: bytes) -> Iterator[wire_host.Report]:
        """Send a message, and yield the node's reports until it is time to repeat it."""
        until = time.monotonic() + REPEAT_S
        try:
            self._link = self._link or BrokerClient(self._broker, [self._up])
            self._link.send([(self._down, self.signer.seal(wire.DOWN, self._down, body))])
            while (left := until - time.monotonic()) > 0:
                for topic, payload in self._link.receive(left):
                    with suppress(wire.WireError):
                        yield wire_host.decode_report(self.signer.open(wire.UP, topic, payload))
        except BrokerError:
            self.close()
            time.sleep(max(0, until - time.monotonic()))


@dataclass(frozen=True)
class Updater:
    """A node may make no progress for `patience_s`, and has `trial_s` to prove an update."""

    site: Site
    broker: Endpoint
    tell: Callable[[str], None]
    patience_s: float = 120
    trial_s: int = 900

    def update(self, node: ProvisionedNode, change: Change) -> bool:
        """Return True once the node has kept the change, or False if it needs none. Any other end raises."""
        talk = Conversation(self.site, node, self.broker)
        try:
            report = self._greet(talk, node)
            if change.model and change == Change(change.model) and report.series.model_id == change.model.id:
                self.site.describe_asset(node.asset, change.model)
                return False
            bundle = self._bundle(node, change, report)
            counter = max(self.site.next_update_counter(), report.health.update_counter + 1)
            offer = wire_update.Offer(counter, len(bundle), self.trial_s, hashlib.sha256(bundle).digest())
            state = self._transfer(talk, node, offer, bundle)
            if state == wire.ON_TRIAL:
                self.tell(f"{node.name}: restarting; it has {self.trial_s} s to get a reading acknowledged")
                state = self._await_verdict(talk, node, counter)
        finally:
            talk.close()
        if state != wire.KEPT:
            raise EvinetError(
                f"{node.name} {_FAILURES.get(state, 'has forgotten the update; send it again')}"
            )
        if change.model:
            self.site.describe_asset(node.asset, change.model)
        return True

    def _reports(self, talk: Conversation, wait_s: float) -> Iterator[wire_host.Report]:
        """Keep asking for a report, which an offer numbered 0 does."""
        question = wire_host.encode_offer(talk.signer, wire_update.Offer(0, 0, 0, bytes(32)))
        deadline = time.monotonic() + wait_s
        while time.monotonic() < deadline:
            yield from talk.ask(question)

    def _greet(self, talk: Conversation, node: ProvisionedNode) -> wire_host.Report:
        # A report with readings names their model, perhaps an earlier one; one without names the present.
        report = next((r for r in self._reports(talk, self.patience_s) if not r.envelope.count), None)
        if not report:
            raise UnansweredError(f"{node.name} did not answer in {self.patience_s:g} s; see `evinet nodes`")
        if report.health.update_state == wire.ON_TRIAL:
            self.tell(f"{node.name}: waiting for the trial of an earlier update to end")
            self._await_verdict(talk, node, report.health.update_counter)
            return self._greet(talk, node)
        return report

    def _choose_model(self, node: ProvisionedNode, change: Change, present: bytes) -> Model | None:
        """The model that the node is to run, or None if it is to keep the one with the id `present`."""
        model = change.model or self.site.asset_model(node.asset)
        # The first half of an id stands for the features. In safe mode a node names no model.
        if change.settings or not any(present) or model.id[:4] == present[:4]:
            return model
        if change.model:
            raise EvinetError(f"this model has other features than {node.name}'s; send --settings with it")
        return None

    def _bundle(self, node: ProvisionedNode, change: Change, report: wire_host.Report) -> bytes:
        files: dict[str, bytes] = {}
        arch = firmware.native_arch(report.health.mpy)
        model = self._choose_model(node, change, report.series.model_id)
        drivers = change.settings.drivers if change.settings else {}
        if settings := change.settings:
            assert model
            _check_chip(settings, node, arch)
            settings.check(model.features)
            identity = {
                "site": self.site.name,
                "asset": node.asset,
                "node": node.name,
                "written": int(time.time()),
            }
            files |= settings.node_files(identity, self.site.credentials(node), model.features)
        # The firmware of release 0.1.0 can run this release's models, but not its settings.
        outdated = change.settings and report.envelope.version < wire.VERSION
        if change.firmware or drivers or outdated:
            if not arch:
                raise EvinetError(f"{node.name}'s MicroPython cannot run this firmware; flash it by cable")
            if outdated and not change.firmware:
                self.tell(f"{node.name}: runs an earlier release, so it gets this release's firmware too")
            files |= firmware.compile_firmware(arch, drivers)
        if model and (change.model or model.id != report.series.model_id):
            if not change.model:
                self.tell(f"{node.name}: does not run its asset's model, so it gets that too")
            files["model.bin"] = model.node_tables()
            # The aggregator must know it before its first reading, but not yet take it for the asset's own.
            self.site.add_model(model)
        try:
            return wire_host.encode_bundle(files)
        except wire.WireError as error:
            raise EvinetError(str(error)) from None

    def _transfer(
        self, talk: Conversation, node: ProvisionedNode, offer: wire_update.Offer, bundle: bytes
    ) -> int:
        """Send what the node lacks, and return the state that it then enters."""
        message = opening = wire_host.encode_offer(talk.signer, offer)
        offset, deadline = -1, time.monotonic() + self.patience_s
        while time.monotonic() < deadline:
            for report in talk.ask(message):
                health = report.health
                if health.update_counter > offer.counter:
                    raise EvinetError(f"another update of {node.name} has taken this one's place")
                if health.update_counter < offer.counter:
                    continue
                if health.update_state != wire.RECEIVING:
                    return health.update_state
                if health.update_offset >= len(bundle):
                    return wire.ON_TRIAL
                if health.update_offset > offset:
                    deadline = time.monotonic() + self.patience_s
                elif message is not opening:
                    continue  # a report from before the chunk arrived
                if offset < 0:
                    done = f", of which it has {health.update_offset:,}" if health.update_offset else ""
                    self.tell(f"{node.name}: sending {len(bundle):,} bytes{done}")
                offset = health.update_offset
                chunk = wire_update.Chunk(
                    offer.counter, offset, bundle[offset : offset + wire_update.CHUNK_BYTES]
                )
                message = wire_host.encode_chunk(talk.signer, chunk)
                break
            else:
                message = opening
        raise UnansweredError(
            f"{node.name} stopped answering at {max(offset, 0):,} of {len(bundle):,} bytes; "
            "run the same command again to carry on"
        )

    def _await_verdict(self, talk: Conversation, node: ProvisionedNode, counter: int) -> int:
        for report in self._reports(talk, self.trial_s + self.patience_s):
            health = report.health
            if health.update_counter > counter:
                raise EvinetError(f"another update of {node.name} has taken this one's place")
            if health.update_counter == counter and health.update_state not in (
                wire.RECEIVING,
                wire.ON_TRIAL,
            ):
                return health.update_state
        raise EvinetError(
            f"{node.name} has not said here whether it kept the update, as happens when it moves to another "
            "broker; `evinet nodes` will show it"
        )


def _check_chip(settings: Settings, node: ProvisionedNode, arch: str | None) -> None:
    """Pins can only be checked for a chip, and a node reports no more than its instruction set."""
    if not settings.chip:
        if settings.ethernet or any(sensor.pins() for sensor in settings.sensors):
            raise EvinetError(
                'add the chip to the settings, as in chip = "esp32", so that their pins can be checked'
            )
    elif arch in {chip.arch for chip in CHIPS.values()} - {chip_named(settings.chip).arch}:
        raise EvinetError(
            f"the settings are for the {chip_named(settings.chip).title}, which {node.name} is not"
        )
