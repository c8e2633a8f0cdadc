"""The Modbus driver under MicroPython, against pymodbus's server."""

import struct

import pytest

from evinode.sensors import modbus_rtu
from tests.support.modbus_devices import OPT100_PPM as PPM
from tests.support.modbus_devices import bus, dead_address, device, mht410, opt100, tcp_monitor, words

OPT100 = {"type": "opt100", "tx": 25, "rx": 26}
NOTHING = dict.fromkeys(PPM)
# Each of these gases takes a request of the same length, so one's reply would fit another.
APART = {"type": "modbus", "tx": 25, "rx": 26, "unit": 240, "word_order": "low_first", "timeout_ms": 300}
APART["registers"] = {"ch4": 20, "c2h4": 24, "h2": 34}
APART_PPM = {gas: PPM[gas] for gas in APART["registers"]}


def with_crc(body):
    return body + struct.pack("<H", modbus_rtu.crc16(body))


def test_request_is_byte_exact():
    assert modbus_rtu.crc16(b"123456789") == 0x4B37  # the catalogued check value of CRC-16/MODBUS
    assert modbus_rtu.request(0x11, 3, 0x6B, 3).hex() == "1103006b00037687"


def test_opt100_on_rs485_reads_every_channel_in_five_requests_at_19200_8e1(read_sensors):
    with bus(opt100()) as uart:
        [reading] = read_sensors(OPT100 | {"de": 27}, uart=uart)
    assert (reading["values"], reading["errors"]) == (PPM, 0)
    assert reading["events"] == [[1, 19200, 8, 0, 1, 25, 26], *["on", "write", "flush", "off"] * 5]
    assert reading["modules"] == ["evinode.sensors.modbus", "evinode.sensors.modbus_rtu"]


def test_opt100_over_tcp(read_sensors):
    with tcp_monitor(opt100()) as address:
        readings = read_sensors({"type": "opt100", "address": address}, readings=2)
    assert [reading["values"] for reading in readings] == [PPM, PPM]
    assert readings[0]["modules"] == ["evinode.sensors.modbus", "evinode.sensors.modbus_tcp"]


def test_an_opt100s_gas_at_or_over_its_range_is_saturated_and_keeps_its_value(read_sensors):
    high = {"h2": 5000, "c2h4": 12000, "ch4": 9999}
    with bus(opt100(**high)) as uart:
        [reading] = read_sensors(OPT100, uart=uart)
    assert (reading["values"], sorted(reading["saturated"])) == (PPM | high, ["c2h4", "h2"])


def test_a_wrong_address_gets_one_line(read_sensors):
    with dead_address() as address:
        [reading] = read_sensors({"type": "opt100", "address": address})
    assert reading["values"] == NOTHING
    assert reading["problem"] == f"cannot connect to {address}; check the address"


@pytest.mark.parametrize("fault", [lambda reply: b"", lambda reply: reply[:9]], ids=["lost", "cut short"])
def test_a_lost_reply_over_tcp_is_asked_for_again(read_sensors, fault):
    with tcp_monitor(opt100(), faults={3: fault}) as address:
        [reading] = read_sensors({"type": "opt100", "address": address, "timeout_ms": 400})
    assert (reading["values"], reading["errors"]) == (PPM, 0)


@pytest.mark.parametrize("low_first", [True, False])
@pytest.mark.parametrize("given", [{}, {"word_order": "low_first"}])
def test_the_test_register_settles_the_word_order(read_sensors, low_first, given):
    with bus(opt100(low_first=low_first)) as uart:
        [reading] = read_sensors(OPT100 | given, uart=uart)
    assert reading["values"] == PPM


@pytest.mark.parametrize(
    ("monitor", "problem"),
    [
        ({"stopped": 1}, "the device reports: stopped"),
        ({"reliable": 0}, "the device reports: not reliable"),
        ({"test": 7}, "test register 201 is wrong; check the unit and the profile"),
        (
            {"test": None},
            "unit 240 refuses registers 201 to 202 (Modbus exception 2); check the unit and the map",
        ),
    ],
)
def test_an_opt100_that_cannot_be_trusted_gives_no_value(read_sensors, monitor, problem):
    with bus(opt100(**monitor)) as uart:
        [reading] = read_sensors(OPT100, uart=uart)
    assert (reading["values"], reading["problem"]) == (NOTHING, problem)


def test_a_given_word_order_stands_in_for_a_missing_test_register(read_sensors):
    with bus(opt100(low_first=False, test=None, stopped=0xFFFE)) as uart:
        [reading] = read_sensors(OPT100 | {"word_order": "high_first"}, uart=uart)
    assert reading["values"] == PPM


@pytest.mark.parametrize(
    ("status", "lost"),
    [
        (0, []),
        (1 << 6, []),
        (1 << 4, ["h2"]),
        (1 << 2, ["moisture"]),
        (1, ["h2", "moisture", "oil_temperature"]),
    ],
)
def test_mht410_loses_only_what_its_status_spoils(read_sensors, status, lost):
    with bus(mht410(status=status)) as uart:
        [reading] = read_sensors({"type": "mht410", "tx": 25, "rx": 26, "pause_ms": 0}, uart=uart)
    assert reading["values"] == {"h2": 35.5, "moisture": 7.25, "oil_temperature": -12.5} | dict.fromkeys(lost)
    assert reading["events"][0] == [1, 19200, 8, None, 1, 25, 26]


def test_the_wrong_word_order_does_not_pass_for_clean_oil(read_sensors):
    with bus(opt100(low_first=False, c2h4=17.3, h2=230.1)) as uart:
        [reading] = read_sensors(APART, uart=uart)
    assert reading["values"] == dict.fromkeys(APART_PPM)
    assert "word_order" in reading["problem"]


def test_register_map_with_integers_on_two_devices(read_sensors):
    first = device(1, {0: words("H", 2305), 5: words("h", -1), 9: words("I", 70000)})
    line = {"type": "modbus", "tx": 25, "rx": 26}
    registers = {
        "H2": {"address": 0, "type": "uint16", "scale": 0.1},
        "ch4": {"address": 5, "type": "uint16", "no_data": 0xFFFF},
        "c2h4": {"address": 9, "type": "int32", "top": 70000},
    }
    with bus(first, device(2, {7: words("f", 3.5)})) as uart:
        [reading] = read_sensors(
            line | {"unit": 1, "registers": registers},
            line | {"unit": 2, "function": 4, "registers": {"c2h2": 7}},
            uart=uart,
        )
    assert reading["values"] == {"h2": pytest.approx(230.5), "ch4": None, "c2h4": 70000, "c2h2": 3.5}
    assert reading["saturated"] == ["c2h4"]


def test_settings_that_version_1_wrote_still_work(read_sensors):
    register = {"format": "f", "scale": 1, "valid": [0, 1000000], "no_data": None}
    entry = {"driver": "modbus", "measures": ["ch4", "h2"], "tx": 25, "rx": 26, "de": None, "baud": 19200}
    entry |= {"parity": 0, "stop": 1, "unit": 240, "function": 3, "timeout_ms": 1000, "low_word_first": True}
    entry["registers"] = {"ch4": register | {"address": 20}, "h2": register | {"address": 34}}
    with bus(opt100()) as uart:
        [reading] = read_sensors(entries=[entry], uart=uart)
    assert reading["values"] == {"ch4": 41.5, "h2": 230.75}


@pytest.mark.parametrize("value", [float("nan"), float("inf"), -5.0, 2e6])
def test_no_data_and_nonsense_are_not_measured(read_sensors, value):
    with bus(opt100(c2h2=value)) as uart:
        [reading] = read_sensors(OPT100, uart=uart)
    assert reading["values"] == PPM | {"c2h2": None}


@pytest.mark.parametrize(
    "fault",
    [
        lambda reply: reply[:-3],
        lambda reply: reply[:4] + bytes([reply[4] ^ 1]) + reply[5:],
        lambda reply: with_crc(b"\xf0\x83\x06"),
        lambda reply: with_crc(b"\x07" + reply[1:-2]),
        lambda reply: b"",
    ],
    ids=["short", "bad CRC", "busy", "another unit", "lost"],
)
def test_one_bad_reply_loses_nothing(read_sensors, fault):
    with bus(opt100(), faults={2: fault}) as uart:
        [reading] = read_sensors(APART, uart=uart)
    assert (reading["values"], reading["errors"]) == (APART_PPM, 0)


@pytest.mark.parametrize("parts", [[list(APART_PPM)], [["ch4"], ["c2h4", "h2"]]], ids=["one sensor", "two"])
def test_a_device_that_runs_one_reply_behind_never_gives_one_gas_for_another(read_sensors, parts):
    held = [b""]

    def one_behind(reply):
        held.append(reply)
        return held.pop(0)

    with bus(opt100(), faults=one_behind) as uart:
        readings = read_sensors(
            *(APART | {"timeout_ms": 100, "measures": part} for part in parts), readings=2, uart=uart
        )
    assert readings[0]["values"]["ch4"] == PPM["ch4"]
    for reading in readings:
        assert all(value in (None, PPM[gas]) for gas, value in reading["values"].items())


def test_noise_and_the_echo_of_the_request_are_skipped(read_sensors):
    echo = modbus_rtu.request(240, 3, 0x14, 2)
    with bus(opt100(), faults={1: lambda reply: echo + b"\0\xf0" + reply + b"\xff"}) as uart:
        [reading] = read_sensors(APART | {"tries": 1}, uart=uart)
    assert reading["values"] == APART_PPM


def test_a_dead_device_is_tried_thrice_then_once_and_is_read_again_when_it_returns(read_sensors):
    with bus(opt100(), faults=dict.fromkeys([1, 2, 3, 4], lambda reply: b"")) as uart:
        first, second, third = read_sensors(APART, readings=3, uart=uart)
    assert first["problem"] == "no reply from unit 240; check the unit, baud, parity and wiring"
    assert [reading["events"].count("write") for reading in (first, second)] == [3, 4]
    assert (second["values"], third["values"]) == (dict.fromkeys(APART_PPM), APART_PPM)
