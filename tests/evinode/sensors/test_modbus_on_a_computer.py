"""The same driver under CPython, where many nodes share one event loop and some share a line."""

import asyncio
import math
import time
from array import array
from pathlib import Path

import pytest
import serial

from evinet.boards.settings import polled_settings
from evinode.sensors import build
from tests.support.modbus_devices import OPT100_PPM as PPM
from tests.support.modbus_devices import mht410, opt100, serial_port, tcp_monitor


def driver(sensor_type="opt100", **keys):
    table = {"node": "m1", "asset": "T1", "sensors": [{"type": sensor_type, **keys}]}
    [entry] = polled_settings(table, (), Path())["sensors"]
    return build([entry], entry["measures"])[0]


async def read(driver):
    values = array("f", [0] * len(driver.entry["measures"]))
    await driver.read(values)
    return {name: v for name, v in zip(driver.entry["measures"], values, strict=True) if not math.isnan(v)}


async def read_together(drivers):
    """Return the readings, and the drivers in the order that they finished."""
    order = []

    async def one(driver):
        values = await read(driver)
        order.append(driver)
        return values

    return await asyncio.gather(*map(one, drivers)), order


async def gateway(address, dead_units=()):
    """A relay that takes one connection at a time, and passes on nothing for `dead_units`."""
    open_now, refused = set(), []

    async def relay(reader, writer):
        await asyncio.sleep(0.01)  # time to see that the last connection has been closed
        if open_now:
            refused.append(writer)
            return writer.close()
        open_now.add(writer)
        from_device, to_device = await asyncio.open_connection(*address.split(":"))
        try:
            while request := await reader.read(12):
                if request[6] not in dead_units:
                    to_device.write(request)
                    writer.write(await from_device.read(300))
        finally:
            open_now.remove(writer)
            to_device.close()
            writer.close()

    server = await asyncio.start_server(relay, "127.0.0.1", 0)
    return server, f"127.0.0.1:{server.sockets[0].getsockname()[1]}", refused


def test_units_behind_a_gateway_share_its_one_connection_and_the_dead_ones_go_last():
    async def run(address):
        server, at, refused = await gateway(address, dead_units=(1, 2))
        async with server:
            drivers = [driver(address=at, unit=unit, timeout_ms=400, tries=2) for unit in range(1, 9)]
            for _ in range(2):
                readings, order = await read_together(drivers)
                assert readings == [{}, {}, *(PPM | {"h2": unit} for unit in range(3, 9))]
                assert set(order[-2:]) == set(drivers[:2])
            assert drivers[0].problem == f"no reply from unit 1 at {at}; check the unit"
            assert refused == []

    with tcp_monitor(*(opt100(unit, h2=unit) for unit in range(3, 9))) as address:
        asyncio.run(run(address))


def test_a_monitor_that_never_answers_holds_up_no_other_and_can_be_cancelled():
    async def run(silent, sound):
        slow = driver(address=silent, timeout_ms=8000)
        waiting = asyncio.create_task(read(slow))
        assert await read(driver(address=sound)) == PPM
        while not heard:
            await asyncio.sleep(0.01)
        assert not waiting.done()
        waiting.cancel()
        await asyncio.wait([waiting])
        assert await read(slow) == PPM

    heard = []
    lost = {1: lambda reply: heard.append(reply) or b""}
    with tcp_monitor(opt100(), faults=lost) as silent, tcp_monitor(opt100()) as sound:
        asyncio.run(run(silent, sound))


def test_devices_with_different_parity_take_turns_on_one_serial_port():
    with serial_port(opt100(1), opt100(2, h2=5), mht410(3)) as port:
        drivers = [driver(port=port, unit=1), driver(port=port, unit=2)]
        drivers.append(driver("mht410", port=port, unit=3, pause_ms=10))
        for _ in range(2):
            readings, _ = asyncio.run(read_together(drivers))
            assert readings == [
                PPM,
                PPM | {"h2": 5},
                {"h2": 35.5, "moisture": 7.25, "oil_temperature": -12.5},
            ]


def test_requests_are_never_closer_than_the_pause():
    times = []
    with tcp_monitor(mht410(), faults=lambda reply: times.append(time.monotonic()) or reply) as address:
        paced = driver("mht410", address=address, pause_ms=60)
        assert [asyncio.run(read(paced))["h2"] for _ in range(2)] == [35.5, 35.5]
    assert min(times[i + 1] - times[i] for i in range(7)) >= 0.059


def test_a_serial_port_that_is_missing_or_taken_is_named(tmp_path):
    missing = driver(port=str(tmp_path / "ttyUSB0"))
    assert asyncio.run(read(missing)) == {}
    assert missing.problem == f"cannot open {tmp_path}/ttyUSB0: there is no such port"
    with serial_port(opt100()) as port:
        taken = driver(port=port)
        with serial.Serial(port, exclusive=True):
            assert asyncio.run(read(taken)) == {}
        assert taken.problem == f"cannot open {port}: another program has it"
        assert asyncio.run(read(taken)) == PPM


@pytest.mark.parametrize(
    ("fault", "problem"),
    [
        (
            lambda reply: b"HTTP/1.1 400 Bad Request\r\n\r\n",
            "does not answer in Modbus TCP; check the address",
        ),
        (lambda reply: reply[:8] + b"\x7f" + reply[9:], "does not answer in Modbus TCP; check the address"),
        (
            lambda reply: reply[:4] + b"\0\3\xf0\x83\x0b",
            "the gateway gets no reply from unit 240; check the unit",
        ),
    ],
    ids=["web server", "wrong length", "gateway"],
)
def test_a_wrong_answer_gets_one_line(fault, problem):
    with tcp_monitor(opt100(), faults=fault) as address:
        monitor = driver(address=address)
        assert asyncio.run(read(monitor)) == {}
    assert monitor.problem.endswith(problem)


def test_a_reply_to_an_earlier_request_is_passed_over():
    with tcp_monitor(opt100(), faults=lambda reply: b"\xff\xfe" + reply[2:-1] + b"\x55" + reply) as address:
        assert asyncio.run(read(driver(address=address))) == PPM
