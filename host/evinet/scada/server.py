"""The read-only Modbus TCP server.

pymodbus reads and writes the frames. The connections are ours, since its own server does not say who a client
is, and drops rubbish without telling.
"""

import asyncio
import ipaddress
import logging
import struct
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from pymodbus.constants import ExcCodes
from pymodbus.exceptions import ModbusIOException
from pymodbus.framer import FramerSocket
from pymodbus.pdu import ModbusPdu, PDUexception

from evinet.mqtt.address import Endpoint, is_loopback, listen, split_address
from evinet.scada.points import REGISTERS
from evinet.scada.registers import Registers

log = logging.getLogger(__name__)

DEFAULT_PORT = 502
MAX_CONNECTIONS = 64
COMPLAINT_S = 300.0  # a client's mistake shows in the health check until this long after it was last made
_MAX_COMPLAINTS = 20
_REST_OF_A_FRAME_S = 5.0
_READS, _WRITES = (3, 4), (5, 6, 15, 16, 21, 22, 23)  # function codes
_ANY_UNIT = (0, 255)  # what clients send to a device that is not behind a gateway
_HEADER = struct.Struct(">HHH")  # the transaction, the protocol (0), and how many bytes follow
_SHORTEST, _LONGEST = 2, 254


class ModbusServer:
    """Serves `registers` at `address`: HOST[:PORT], or a port on loopback. Port 0 takes a free one.

    `clients` are the addresses and networks that may connect. With none, anyone who reaches it may.
    """

    name = "modbus"

    def __init__(
        self,
        registers: Registers,
        address: str,
        clients: Sequence[str] = (),
        steady: Callable[[], float] = time.monotonic,
    ) -> None:
        if address.removeprefix(":").isdecimal():
            address = f"127.0.0.1:{address.removeprefix(':')}"
        self.address = Endpoint(*split_address(address, DEFAULT_PORT))
        self.is_open_to_all = not clients and not is_loopback(self.address.host)
        self.counters = {"modbus_reads": 0, "modbus_refusals": 0}
        self._registers, self._steady = registers, steady
        self._allowed = [ipaddress.ip_network(client, strict=False) for client in clients]
        self._framer = FramerSocket(True, None)
        self._complaints: dict[str, float] = {}  # when each was last made. Replaced whole, never changed
        self._connections: dict[asyncio.StreamWriter, None] = {}  # the longest unused first

    def start(self) -> None:
        self._socket = listen(self.address.host, self.address.port, "SCADA")
        self.address = Endpoint(self.address.host, self._socket.getsockname()[1])
        self._registers.start()
        self._loop, self._stopping = asyncio.new_event_loop(), asyncio.Event()
        self._thread = threading.Thread(target=self._run, name=self.name, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join(2)
        self._registers.stop()

    @property
    def problem(self) -> str | None:
        recent = self._recent_complaints()
        return self._registers.problem or max(recent, key=recent.__getitem__, default=None)

    def _recent_complaints(self) -> dict[str, float]:
        return {text: at for text, at in self._complaints.items() if self._steady() - at < COMPLAINT_S}

    def _complain(self, client: str, mistake: str) -> None:
        """A mistake is logged once while it goes on, and a flood of different ones cannot fill the log."""
        self.counters["modbus_refusals"] += 1
        text, recent = f"the Modbus client at {client} {mistake}", self._recent_complaints()
        if text not in recent and len(recent) >= _MAX_COMPLAINTS:
            return
        if text not in recent:
            log.warning("%s", text)
        self._complaints = recent | {text: self._steady()}

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve())

    async def _serve(self) -> None:
        server = await asyncio.start_server(self._attend, sock=self._socket)
        await self._stopping.wait()
        server.close()

    async def _attend(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        peer = writer.get_extra_info("peername")  # None if it has gone already
        try:
            with suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
                if peer and self._admits(peer[0]):
                    await self._converse(reader, writer, peer[0])
        finally:
            self._connections.pop(writer, None)
            writer.transport.abort()

    def _admits(self, client: str) -> bool:
        if self._allowed and not any(ipaddress.ip_address(client) in network for network in self._allowed):
            self._complain(client, "is not among the allowed clients, and was turned away")
            return False
        if len(self._connections) >= MAX_CONNECTIONS:
            # A client that loses power never closes its connection. The longest unused makes room.
            del self._connections[unused := next(iter(self._connections))]
            unused.transport.abort()
        return True

    async def _converse(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, client: str
    ) -> None:
        while True:
            self._connections.pop(writer, None)
            self._connections[writer] = None
            if not (frame := await _read_frame(reader)):
                self._complain(client, "sent something that is not Modbus TCP, and was cut off")
                return
            reply = self._answer(frame, client)
            reply.transaction_id = _HEADER.unpack_from(frame)[0]
            writer.write(self._framer.buildFrame(reply))
            await writer.drain()
            await asyncio.sleep(0)  # a client that has sent many requests at once takes turns with others

    def _answer(self, frame: bytes, client: str) -> ModbusPdu:
        unit, function = frame[_HEADER.size : _HEADER.size + 2]

        def refusal(code: ExcCodes, mistake: str) -> ModbusPdu:
            self._complain(client, mistake)
            return PDUexception(unit, function, code)

        if function in _WRITES:
            return refusal(ExcCodes.ILLEGAL_FUNCTION, "tried to write; the registers are read-only")
        if function not in _READS:
            return refusal(
                ExcCodes.ILLEGAL_FUNCTION, "used a function other than 3 or 4, which read registers"
            )
        request = None
        with suppress(ModbusIOException):
            _, request = self._framer.handleFrame(frame, 0, 0)
        if request is None or isinstance(request, PDUexception):
            return refusal(
                ExcCodes.ILLEGAL_VALUE, "sent a faulty request; one may ask for 1 to 125 registers"
            )
        if request.address + request.count > REGISTERS:
            return refusal(ExcCodes.ILLEGAL_ADDRESS, f"read beyond the last address, {REGISTERS - 1}")
        page = 1 if unit in _ANY_UNIT else unit
        if page > (self._registers.units or page):
            return refusal(
                ExcCodes.GATEWAY_NO_RESPONSE, "asked for a unit that has no assets; the first is 1"
            )
        self.counters["modbus_reads"] += 1
        return type(request)(
            False, unit, registers=self._registers.read(page, request.address, request.count)
        )  # type: ignore[call-arg]


async def _read_frame(reader: asyncio.StreamReader) -> bytes | None:
    """The next frame, however long it is in coming, or None if what comes is no whole frame."""
    frame = await reader.readexactly(1)
    with suppress(TimeoutError, asyncio.IncompleteReadError):
        async with asyncio.timeout(_REST_OF_A_FRAME_S):
            frame += await reader.readexactly(_HEADER.size - 1)
            _, protocol, length = _HEADER.unpack(frame)
            if protocol == 0 and _SHORTEST <= length <= _LONGEST:
                return frame + await reader.readexactly(length)
    return None
