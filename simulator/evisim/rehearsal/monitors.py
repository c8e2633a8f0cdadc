"""Stand-in monitors: one Modbus TCP server, on which each simulated node is an OPT100 with its own unit."""

import asyncio
import logging
import struct
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import nan
from typing import Any

from pymodbus.server import ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

from evinet.boards.profiles import profile
from evinet.errors import EvinetError
from evinet.mqtt.address import Endpoint
from evisim.periods import HOUR_S
from evisim.world import Station

MAX_MONITORS = 247  # the units of one Modbus line

_TYPE = "opt100"
_MAP = profile(_TYPE)
_ADDRESSES = {name: at["address"] if isinstance(at, dict) else at for name, at in _MAP["registers"].items()}


def _registers(layout: str, value: float) -> list[int]:
    """A 32-bit value, the low word first."""
    return list(struct.unpack("<2H", struct.pack(f"<{layout}", value)))


class StandIn:
    """Shows a station's readings one after another. `advance` moves on to the next."""

    def __init__(self, station: Station, unit: int) -> None:
        self.station, self.unit = station, unit
        self.number = int(station.name.rpartition(".")[2])  # among its transformer's nodes
        fitted = station.settings.gases_of(self.number - 1) or station.channels
        self.measures = [name for name in fitted if name in _ADDRESSES]
        if not self.measures:
            raise EvinetError(f"node {station.name} of the scenario measures nothing that an OPT100 does")
        self.elapsed_s = 0.0  # in the scenario
        self._show()

    def advance(self) -> None:
        self.elapsed_s += self.station.settings.interval_hours * HOUR_S
        self._show()

    def _show(self) -> None:
        values = self.station.monitor.read(self.elapsed_s).tolist()
        self.ppm = dict(zip(self.station.channels, values, strict=True))

    def sensor_table(self, server: Endpoint) -> dict[str, Any]:
        """How a plant file on this computer would list it."""
        host = "127.0.0.1" if server.host == "0.0.0.0" else server.host
        address = str(Endpoint(host, server.port))
        return {"type": _TYPE, "address": address, "unit": self.unit, "measures": self.measures}

    def device(self) -> SimDevice:
        test = _MAP["word_order_test"]
        blocks = {at: _registers("f", nan) for at in _ADDRESSES.values()}
        blocks[test["address"]] = _registers("I", test["value"])
        blocks |= {each["address"]: [(1 - each["bad_when"]) << each["bit"]] for each in _MAP["status"]}
        data = [SimData(at, values=words, datatype=DataType.REGISTERS) for at, words in blocks.items()]
        return SimDevice(self.unit, data, action=self._refresh)

    async def _refresh(
        self, _function: int, start: int, _address: int, _count: int, registers: list[int], _written: Any
    ) -> None:
        for name, at in _ADDRESSES.items():
            registers[at - start : at - start + 2] = _registers("f", self.ppm.get(name, nan))


@contextmanager
def standing_in(monitors: Sequence[StandIn], host: str, port: int) -> Iterator[Endpoint]:
    """Serve while the block lasts, and yield the address. Port 0 takes a free one."""
    logging.getLogger("pymodbus").setLevel(logging.CRITICAL)

    async def start() -> ModbusTcpServer:
        server = ModbusTcpServer([monitor.device() for monitor in monitors], address=(host, port))
        await server.serve_forever(background=True)
        return server

    loop = asyncio.new_event_loop()
    try:
        server: Any = loop.run_until_complete(start())
    except RuntimeError:
        loop.close()
        raise EvinetError(f"cannot listen on {Endpoint(host, port)} for the stand-in monitors") from None
    thread = threading.Thread(target=loop.run_forever, name="stand-in monitors", daemon=True)
    thread.start()
    try:
        yield Endpoint(host, server.transport.sockets[0].getsockname()[1])
    finally:
        asyncio.run_coroutine_threadsafe(server.shutdown(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
