"""Publishing alarm events over MQTT."""

from paho.mqtt.client import MQTTMessageInfo

from evinet.mqtt.client import BrokerClient
from evinet.store.outbox import Outbox


class Announcer:
    """Publishes an outbox at QoS 1 over one connection."""

    def __init__(self, outbox: Outbox, client: BrokerClient) -> None:
        self._outbox, self._client = outbox, client
        self._sent: dict[int, MQTTMessageInfo] = {}
        self.has_news = True

    def work(self) -> None:
        if self._sent:
            if not all(receipt.is_published() for receipt in self._sent.values()):
                return
            self._outbox.remove(list(self._sent))
            self._sent, self.has_news = {}, True
        if self.has_news:
            for letter in self._outbox.waiting():
                self._sent[letter.position] = self._client.send_confirmed(letter.topic, letter.json.encode())
            self.has_news = False
