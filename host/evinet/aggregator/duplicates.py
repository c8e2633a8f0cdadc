"""Finding an aggregator that serves the same site from another database, as a copied folder would.

Each would acknowledge readings that the other never gets, and no lock in a database can tell them apart. So
an aggregator asks on the broker before it acknowledges anything, and the one that started later gives up.
"""

import json
import secrets
import socket
import time
from contextlib import suppress

from evinet.errors import EvinetError
from evinet.mqtt.client import Message
from evinet.site.folder import Site
from evinet.site.names import site_topic
from evinet.store.database import Store
from evinode import wire


class DuplicateCheck:
    def __init__(self, site: Site, store: Store) -> None:
        self.topic = site_topic(site.name, "aggregator")
        self._site = site.name
        self._signer = wire.Signer(site.derive("aggregators"))
        place = (socket.gethostname(), store.path.resolve()) if store.path else ()
        self._database = site.derive("database", site.database.id, *place).hex()
        self._started = time.time()
        self._question = ""

    def _say(self, answers: str | None) -> Message:
        body = json.dumps([self._database, self._started, self._question, answers]).encode()
        return self.topic, self._signer.seal(wire.UP, self.topic, body)

    def ask(self) -> Message:
        """Only a reply that repeats this question's random number counts, so a recording is harmless."""
        self._question = secrets.token_hex(16)
        return self._say(None)

    def hear(self, payload: bytes) -> list[Message]:
        """Return the reply to another aggregator, or raise if it has the better right."""
        database, started, question, answers = self._database, 0.0, "", None
        with suppress(ValueError):
            database, started, question, answers = json.loads(self._signer.open(wire.UP, self.topic, payload))
        if database == self._database or answers not in (None, self._question):
            return []
        if answers and started < self._started:
            raise EvinetError(
                f"another aggregator is serving site {self._site} from another database;"
                " this one stops, so that no reading is split between the two"
            )
        return [self._say(question)] if answers is None or started > self._started else []
