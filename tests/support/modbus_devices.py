"""Monitors played by pymodbus's server, on loopback or at the far end of a pseudo-terminal."""

import asyncio
import os
import pty
import select
import socket
import struct
import threading
import tty
from contextlib import contextmanager

from pymodbus.server import ModbusSerialServer, ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

OPT100_PPM = {"ch4": 41.5, "c2h2": 2.25, "c2h4": 17.0, "c2h6": 0.0, "co": 310.0, "co2": 2800.0}
OPT100_PPM |= {"h2": 230.75, "moisture": 9.5}
_OPT100_ADDRESSES = {
    "ch4": 20,
    "c2h2": 22,
    "c2h4": 24,
    "c2h6": 26,
    "co": 28,
    "co2": 30,
    "h2": 34,
    "moisture": 36,
}


def words(layout, value, low_first=False):
    data = struct.pack(">" + layout, value)
    registers = list(struct.unpack(f">{len(data) // 2}H", data))
    return registers[::-1] if low_first else registers


def device(unit, blocks):
    """`blocks` has lists of registers by their first address. Any other address is refused."""
    return SimDevice(unit, [SimData(at, values=v, datatype=DataType.REGISTERS) for at, v in blocks.items()])


def opt100(unit=240, low_first=True, stopped=0, reliable=1, test=1234567890, **ppm):
    blocks = {at: words("f", (OPT100_PPM | ppm)[gas], low_first) for gas, at in _OPT100_ADDRESSES.items()}
    blocks |= {0: [stopped], 2: [reliable]} | ({201: words("I", test, low_first)} if test else {})
    return device(unit, blocks)


def mht410(unit=240, status=0):
    values = {0: 35.5, 16: 7.25, 26: -12.5}
    return device(unit, {at: words("f", value, True) for at, value in values.items()} | {512: [status]})


@contextmanager
def _serving(make, devices, faults):
    """`faults` maps the number of a reply to what is done to it, or is one function for every reply."""
    replies = []

    def trace(sending, packet):
        if not sending:
            return packet
        replies.append(packet)
        return (faults if callable(faults) else (faults or {}).get(len(replies), bytes))(packet)

    async def start():
        server = make(list(devices), trace)
        await server.serve_forever(background=True)
        return server

    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(start())
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        yield server
    finally:
        asyncio.run_coroutine_threadsafe(server.shutdown(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


@contextmanager
def tcp_monitor(*devices, faults=None):
    """Yield its address."""

    def make(devices, trace):
        return ModbusTcpServer(devices, address=("127.0.0.1", 0), trace_packet=trace)

    with _serving(make, devices, faults) as server:
        yield f"127.0.0.1:{server.transport.sockets[0].getsockname()[1]}"


@contextmanager
def dead_address():
    """An address on loopback that refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@contextmanager
def _terminal():
    near, far = pty.openpty()
    tty.setraw(far)
    try:
        yield near, os.ttyname(far)
    finally:
        os.close(near)
        os.close(far)


@contextmanager
def bus(*devices, faults=None):
    """Yield the file descriptor of the node's end of the line."""
    with _terminal() as (near, name):

        def make(devices, trace):
            return ModbusSerialServer(devices, port=name, trace_packet=trace)

        with _serving(make, devices, faults):
            yield near


@contextmanager
def serial_port(*devices, faults=None):
    """Yield the name of a serial port with these devices on it."""
    with bus(*devices, faults=faults) as one, _terminal() as (other, name):
        done = threading.Event()

        def relay():
            while not done.is_set():
                for end in select.select([one, other], [], [], 0.02)[0]:
                    os.write(other if end == one else one, os.read(end, 512))

        thread = threading.Thread(target=relay)
        thread.start()
        try:
            yield name
        finally:
            done.set()
            thread.join()
