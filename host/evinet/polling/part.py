"""`serve --poll`: a plant's monitors, read in the aggregator's own process."""

import logging
import threading
from collections.abc import Mapping
from pathlib import Path

from evinet.aggregator.service import Service
from evinet.errors import EvinetError
from evinet.polling.admitting import admit
from evinet.polling.keys import Broker
from evinet.polling.plant import read_plant
from evinet.polling.poller import Poller
from evinet.site.folder import SPOOLS_FOLDER

log = logging.getLogger(__name__)

_LOOK_S = 1.0


class Polling:
    """A part of a `Service`. While its aggregator stands by for another, that other does the polling."""

    name = "monitors"

    def __init__(self, service: Service, plant: Path) -> None:
        self._service, self._plant = service, read_plant(plant)
        self._is_polling = False
        self._cannot_start: str | None = None
        self._poller: Poller | None = None
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._follow_aggregator, name="poll or stand by", daemon=True)

    @property
    def problem(self) -> str | None:
        return self._poller.problem if self._poller and self._is_polling else self._cannot_start

    @property
    def counters(self) -> Mapping[str, int]:
        return self._poller.counters if self._poller else {}

    def start(self) -> None:
        site = self._service.aggregator.site
        keys = admit(site, self._plant, Broker.at(self._service.endpoint))
        self._poller = Poller(self._plant, keys, site.path / SPOOLS_FOLDER)
        self._set_polling(not self._service.aggregator.standing_by)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()
        self._set_polling(False)

    def _set_polling(self, wanted: bool) -> None:
        if self._poller and wanted != self._is_polling:
            self._poller.start() if wanted else self._poller.stop()
            self._is_polling = wanted

    def _follow_aggregator(self) -> None:
        while not self._stopping.wait(_LOOK_S):
            try:
                self._set_polling(not self._service.aggregator.standing_by)
                self._cannot_start = None
            except (EvinetError, OSError) as error:
                if str(error) != self._cannot_start:
                    log.error("%s", error)
                self._cannot_start = str(error)
