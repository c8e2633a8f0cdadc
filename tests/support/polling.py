"""Plants for tests: their files, monitors whose gases can change, and `evinet gateway` as a process."""

import json
import sys
from contextlib import contextmanager

from pymodbus.simulator import SimDevice

from evinet.aggregator.aggregator import Aggregator
from evinet.aggregator.service import Service
from evinet.fleet.queries import Queries
from evinet.fleet.stored import stored_readings
from tests.support.modbus_devices import opt100, words
from tests.support.servers import Server

HEALTHY = {"h2": 12.0, "ch4": 5.0, "c2h6": 4.0, "c2h4": 2.0, "c2h2": 0.0}
ARC = {"h2": 620.0, "ch4": 150.0, "c2h6": 30.0, "c2h4": 290.0, "c2h2": 380.0}
_ADDRESSES = {"ch4": 20, "c2h2": 22, "c2h4": 24, "c2h6": 26, "co": 28, "co2": 30, "h2": 34, "moisture": 36}


def node_table(node, asset, address, interval_s=1, **sensor):
    keys = {"type": "opt100", "address": address, **sensor}
    lines = ["[[nodes]]", f'node = "{node}"', f'asset = "{asset}"', f"interval_s = {interval_s}"]
    lines += ["[[nodes.sensors]]", *(f"{key} = {json.dumps(value)}" for key, value in keys.items())]
    return "\n".join(lines) + "\n"


def write_plant(folder, *tables):
    folder.mkdir(exist_ok=True)
    (folder / "plant.toml").write_text("\n".join(tables), encoding="utf-8")
    return folder / "plant.toml"


class ChangingMonitor:
    """An OPT100 that shows `ppm`, with a ripple. Its moisture counts the readings, to tell them apart."""

    def __init__(self, unit=240, on_reading=lambda count: None):
        self.ppm, self.readings, self._on_reading = HEALTHY, 0, on_reading
        self.device = SimDevice(unit, opt100(unit).simdata, action=self._answer)

    async def _answer(self, _function, start, address, _count, registers, _written):
        if address == _ADDRESSES["ch4"]:
            self.readings += 1
            self._on_reading(self.readings)
            ripple = 1 + (self.readings * 7 % 11 - 5) / 500
            shown = {gas: ppm * ripple for gas, ppm in (self.ppm | {"co": 300, "co2": 2500}).items()}
            for channel, value in (shown | {"moisture": 5 + self.readings / 64}).items():
                at = _ADDRESSES[channel] - start
                registers[at : at + 2] = words("f", value, low_first=True)


def counts_in(readings):
    """Which of a `ChangingMonitor`'s readings these are."""
    return [round((each["readings"]["moisture"] - 5) * 64) for each in readings]


@contextmanager
def serving(site, listen="127.0.0.1:0", parts=lambda service: [], **options):
    """The site's aggregator and embedded broker, in this process."""
    with site.open_store() as store:
        service = Service(Aggregator(site, store, site.default_model()), listen, **options)
        service.parts += parts(service)
        with service:
            yield service


def stored(site, node=None):
    with site.open_store() as store:
        return [each for each in stored_readings(Queries(store, site.name)) if node in (None, each["node"])]


class Gateway(Server):
    def __init__(self, plant, *options):
        super().__init__()
        self.command = [sys.executable, "-m", "evinet", "gateway", plant, *options]
        self._starts = 0

    def start(self):
        self._starts += 1
        return super().start()

    def is_ready(self):
        return self.log.count("Polling ") >= self._starts
