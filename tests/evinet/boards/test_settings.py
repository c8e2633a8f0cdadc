import json
import re

import pytest

from evinet.boards.chips import CHIPS, Use, chip_named
from evinet.boards.reach import check_reachable
from evinet.boards.sensors import parse_sensor
from evinet.boards.settings import load_settings, polled_settings
from evinet.errors import EvinetError
from evinet.gas import GASES
from evinet.mqtt.address import Endpoint
from evinet.site.folder import DEFAULT_PATH, Credentials
from evinode.settings import Settings as NodeSettings
from tests.support.servers import make_certificates

LOGIN = Credentials("n1@site", "own-password")
FILE = """
interval_s = 600
[wifi]
ssid = "Umspannwerk Süd 📡"
password = "wifi-secret"
[broker]
address = "broker.test"
[[sensors]]
type = "opt100"
tx = 25
rx = 26
"""
LOOP = "current measures=h2 shunt_ohms=100 calibration=[[4,0],[20,5000]]"


@pytest.fixture
def load(tmp_path):
    def load(text, options=None):
        path = tmp_path / "node.toml"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return load_settings(path, options)

    return load


def on_node(settings):
    files = settings.node_files({"site": "site", "asset": "t1", "node": "n1"}, LOGIN, GASES)
    return NodeSettings(json.loads(files["settings.json"])), files


def check(chip, *sensors):
    load_settings(options={"sensors": list(map(parse_sensor, sensors))}).check(GASES, CHIPS[chip])


def test_the_node_reads_what_the_host_writes(load):
    node, _ = on_node(load(FILE))
    assert node.interval_ms == 600_000
    assert node.wifi == {"ssid": "Umspannwerk Süd 📡", "password": "wifi-secret"}
    assert node.broker == {
        "host": "broker.test",
        "port": 1883,
        "username": "n1@site",
        "password": "own-password",
        "tls": False,
    }
    assert sorted(node.sensors[0]["measures"]) == sorted([*GASES, "co", "co2", "moisture"])


def test_a_file_saved_on_windows_reads_the_same(load):
    assert load(FILE.replace("\n", "\r\n").encode("utf-8-sig")) == load(FILE)


def test_options_override_the_file_key_by_key(load):
    settings = load(FILE, {"wifi.ssid": "other", "interval_s": None, "sensors": [parse_sensor("demo")]})
    node, _ = on_node(settings)
    assert node.wifi == {"ssid": "other", "password": "wifi-secret"}
    assert (node.interval_ms, [sensor["driver"] for sensor in node.sensors]) == (600_000, ["demo"])


def test_tls_takes_the_certificate_beside_the_file_and_leaves_its_private_key(load, tmp_path):
    ca, _, key = make_certificates(tmp_path)
    (tmp_path / "both.pem").write_bytes((key.read_bytes() + ca.read_bytes()).replace(b"\n", b"\r\n"))
    node, files = on_node(load(FILE.replace("[broker]", '[broker]\nca = "both.pem"')))
    assert (node.broker["port"], node.broker["tls"]) == (8883, True)
    assert files["ca.pem"] == ca.read_bytes()
    with pytest.raises(EvinetError, match="holds no PEM certificate"):
        load(FILE, {"broker.ca": key}).check(GASES)
    (tmp_path / "many.pem").write_bytes(ca.read_bytes() * 30)
    with pytest.raises(EvinetError, match="keep only the broker's authority"):
        load(FILE, {"broker.ca": tmp_path / "many.pem"}).check(GASES)


def test_missing_settings_are_named_and_no_sensor_is_made_up(load):
    assert len(load("").missing()) == 3
    assert on_node(load(""))[0].sensors == []
    assert load(FILE).missing() == []
    assert load(FILE.replace('"wifi-secret"', '""')).missing() == []
    assert load(FILE.replace('password = "wifi-secret"', "")).missing() == [
        "the Wi-Fi password (--wifi-password)"
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("interval_s = 600", "version = 2", "has version 2; this evinet reads version 1"),
        (
            "interval_s = 600",
            "interval = 600",
            "interval is not a setting; use interval_s, sensors, version, chip, ntp_host, wifi",
        ),
        ("600", "0", "interval_s: must be greater than or equal to 1"),
        ("600", "nan", "interval_s: must be a finite number"),
        ("600", "true", "interval_s: must be a valid number"),
        ("600", "[" * 5000, "is not valid TOML"),
        ("600", "600 #" + "x" * 70000, "too large"),
        ('"wifi-secret"', "wifi-secret", "is not valid TOML: Invalid value (at line 5"),
        ('"wifi-secret"', '"secret"', "wifi.password: a Wi-Fi password has 8 to 63 characters"),
        ('"wifi-secret"', "12345678", "wifi.password must be text in quotes"),
        ("password =", "pasword =", "wifi.pasword is not a setting; use ssid, password"),
        ("broker.test", "mqtt://me:url-secret@broker.test", "no password"),
        ("broker.test", "mqtts://broker.test", "until you give it `ca`"),
        ("broker.test", "broker.test:8883", "until you give it `ca`"),
        ("[[sensors]]", "[sensors]", "in double brackets"),
        ("opt100", "opt200", "sensor 1: type must be one of modbus, mht410, opt100, current"),
        ("rx = 26", "rxd = 26", "sensor 1 (opt100): rxd is not a setting; use type, tx, rx, de"),
        ("rx = 26", "rx = 26\nregisters.h2.at = 1", "registers.h2.at is not a setting; use address, type"),
        ("rx = 26", "", "sensor 1 (opt100): rx is missing"),
        ("rx = 26", "rx = true", "sensor 1 (opt100): rx: must be a valid integer"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_named_and_no_password_is_shown(load, old, new, message):
    with pytest.raises(EvinetError, match=re.escape(message)) as refusal:
        load(FILE.replace(old, new))
    assert not re.search('-secret|"secret|12345678|\n', str(refusal.value))


@pytest.mark.parametrize(
    ("chip", "sensors", "message"),
    [
        ("esp32", [f"{LOOP} pin=25"], "ADC2, which fails while Wi-Fi is on; for an analog input on the "
                                      "ESP32 use one of 32, 33, 34, 35, 36, 37, 38, 39"),
        ("esp32s2", [f"{LOOP} pin=11"], "ADC2"),
        ("esp32s3", [f"{LOOP} pin=18"], "ADC2"),
        ("esp32c3", [f"{LOOP} pin=5"], "ADC2"),
        ("esp32c6", [f"{LOOP} pin=7"], "has no analog converter"),
        ("esp32c3", [f"{LOOP} pin=34"], "GPIO 34 does not exist"),
        ("esp32", ["opt100 tx=34 rx=26"], "GPIO 34 is an input only"),
        ("esp32", ["opt100 tx=10 rx=9"], "wired to the flash memory"),
        ("esp32", ["opt100 tx=1 rx=3"], "carries the serial console"),
        ("esp32", ["opt100 tx=25 rx=12"], "can stop the board from starting"),
        ("esp32", ["opt100 tx=25 rx=25"], "GPIO 25 is already taken by tx of sensor 1"),
        ("esp32", ["demo", f"{LOOP} pin=34"], "sensor 2 (current): h2 is already taken by sensor 1"),
        ("esp32", [f"{LOOP} pin=34 measures=H2/x"], '"H2/x" cannot name a channel; use one of h2, ch4'),
        ("esp32", ["opt100 port=/dev/ttyUSB0"], "port is a computer's; on a board give the pins"),
        ("esp32", ["opt100"], "give one of: address (Modbus TCP), tx and rx"),
        ("esp32", ["opt100 address=a.test port=502"], 'for Modbus TCP write address = "HOST:PORT"'),
        ("esp32", ["opt100 address=192.0.2.300"], "address must be a name or an IPv4 address"),
        ("esp32", ["opt100 address=a.test:70000"], "address must be a name or an IPv4 address"),
        ("esp32", ["opt100 tx=25 rx=26 unit=0"], "on a serial line, unit is from 1 to 247"),
        ("esp32", ["opt100 address=a.test measures=h2,o2"], "measures: o2 has no register; there are ch4"),
        ("esp32", ["modbus tx=25 rx=26 registers.h2=0"], "unit is missing"),
        ("esp32", ["modbus address=a.test registers.h2=0 registers.co=1"], "h2 and co both use register 1"),
        ("esp32", ["modbus address=a.test registers.h2=0 registers.H2=2"], "h2 is given twice"),
        ("esp32", ["modbus address=a.test registers.h2=0 registers.h2.type=int16"], "clashes with h2="),
        ("esp32", ["modbus address=a.test profile=absent.toml"], "cannot read the profile absent.toml"),
        ("esp32", ["opt100 address=a.test pause_ms=5000"], "5 requests with this pause_ms take over 20 s"),
        ("esp32", ["demo values={%s}" % ",".join(f"c{i}=1" for i in range(20))], "at most 24 channels"),  # noqa: UP031
        ("esp32", [f"{LOOP} pin=34 shunt_ohms=250"], "900 to 5250 mV on the pin"),
        ("esp32", [f"{LOOP} pin=34 calibration=[[20,0],[4,10]]"], "the signals in calibration must rise"),
        ("esp32", [f"{LOOP} pin=34 calibration=[[0.004,0],[0.02,10]]"], "its signals are in mA"),
        ("esp32", ["voltage measures=h2 pin=34 calibration=[[0,0],[2,9]] fail_below=0 fail_above=2.2"],
         "0 to 2200 mV on the pin"),
        ("esp32", ["opt100 tx=25 rx=26", "opt100 tx=25 rx=26 baud=9600"], "a node has one Modbus line"),
        ("esp32", ["opt100 tx 25"], "must be like 'opt100 tx=25 rx=26'"),
    ],
)  # fmt: skip
def test_a_sensor_that_cannot_work_is_refused_with_what_to_do(chip, sensors, message):
    with pytest.raises(EvinetError, match=re.escape(message)):
        check(chip, *sensors)


@pytest.mark.parametrize("chip", CHIPS)
def test_the_usual_shunt_suits_every_analog_pin_of_every_chip(chip):
    pins = CHIPS[chip].pins(Use.ANALOG)
    assert len(pins) >= 4
    for pin in pins:
        check(chip, f"{LOOP} pin={pin}")


def test_chips_by_name(load):
    assert chip_named("ESP32-C3") is CHIPS["esp32c3"]
    with pytest.raises(EvinetError, match="the chips are esp32, esp32s2, esp32s3, esp32c3, esp32c6"):
        chip_named("esp8266")
    with pytest.raises(EvinetError, match="are for the ESP32-S3, and this is an ESP32"):
        load('chip = "esp32s3"').check(GASES, CHIPS["esp32"])


@pytest.mark.parametrize(
    "address",
    ["localhost", "LOCALHOST.:1883", "a.localhost", "127.0.0.1", "127.1", "0x7f.1", "::1", "0.0.0.0",
     "224.0.0.1", "255.255.255.255", "192.0.2.300", "192.0.2", "host.docker.internal", "a b",
     "broker.test:0"],
)  # fmt: skip
def test_an_address_that_a_board_cannot_reach_is_refused(address):
    with pytest.raises(EvinetError, match=r"cannot reach .* `evinet serve --listen 0\.0\.0\.0:1883`"):
        check_reachable(Endpoint.parse(address), DEFAULT_PATH)


@pytest.mark.parametrize("address", ["192.0.2.10", "broker.test:1884", "mqtt://my-host"])
def test_other_addresses_pass(address):
    assert check_reachable(Endpoint.parse(address), DEFAULT_PATH) is None


@pytest.mark.parametrize("interval_s", [1, 3, 5, 7, 3600])
def test_a_reading_never_waits_so_long_that_its_node_seems_silent(load, interval_s):
    node, _ = on_node(load(FILE, {"interval_s": interval_s}))
    assert node.write_gap_ms + node.interval_ms <= 2.5 * node.interval_ms


def entries(*sensors, features=GASES):
    return load_settings(options={"sensors": list(map(parse_sensor, sensors))}).entries(features)


def test_a_sensor_may_measure_what_the_model_does_not_read():
    [demo, loop] = entries("demo values={Hydrogen=1,CO2=2,Fan_Speed=3}", f"{LOOP} pin=34 measures=moisture")
    assert (demo["measures"], loop["measures"]) == (["h2", "co2", "fan_speed"], ["moisture"])
    assert entries("demo values.speed=1", features=["Speed"])[0]["measures"] == ["Speed"]


def test_dotted_keys_in_the_option_mean_what_they_do_in_a_file(load):
    option = "modbus tx=25 rx=26 unit=1 registers.h2=0 registers.co.address=0x10 registers.co.type=uint16"
    text = (
        '[[sensors]]\ntype="modbus"\ntx=25\nrx=26\nunit=1\nregisters={h2=0, co={address=16, type="uint16"}}'
    )
    assert entries(option) == load(text).entries(GASES)


@pytest.mark.parametrize(
    ("sensor", "requests"),
    [
        ("opt100", [[0, 1], [2, 1], [20, 12], [34, 4], [201, 2]]),
        ("opt100 max_gap=2", [[0, 3], [20, 18], [201, 2]]),
        ("opt100 measures=c2h2 registers.C2H2=300", [[0, 1], [2, 1], [201, 2], [300, 2]]),
        ("mht410", [[0, 2], [16, 2], [26, 2], [512, 1]]),
        ("modbus max_gap=60 registers={a=0,b=58,c=60}", [[0, 60], [60, 2]]),
    ],
)
def test_neighbouring_registers_share_a_request(sensor, requests):
    assert entries(f"{sensor} address=monitor.test")[0]["requests"] == requests


PROFILE = """
unit = 7
function = 4
[registers]
h2 = { address = 10, type = "uint16", top = 2000 }
[[status]]
address = 11
bit = 3
bad_when = 1
"""


def test_a_polled_node_uses_a_profile_beside_its_file(tmp_path):
    (tmp_path / "mine.toml").write_text(PROFILE)
    sensor = {"type": "modbus", "profile": "mine.toml", "port": "/dev/ttyUSB0", "unit": 8}
    settings = polled_settings({"node": "m1", "asset": "T1", "sensors": [sensor]}, GASES, tmp_path)
    [entry] = NodeSettings(settings | {"site": "site"}).sensors
    assert (entry["unit"], entry["function"], entry["requests"]) == (8, 4, [[10, 2]])
    assert sensor["profile"] == "mine.toml"


@pytest.mark.parametrize(
    ("change", "profile", "message"),
    [
        ({"wifi": {}}, "", "node m1: wifi is not a setting; use interval_s, sensors, node, asset"),
        ({"sensors": []}, "", "node m1: it has no sensor"),
        ({"node": "m/1"}, PROFILE, "the node name"),
        (
            {"sensors": [{"type": "opt100", "tx": 1, "rx": 2}]},
            "",
            "sensor 1 (opt100): a computer has no pins",
        ),
        (
            {},
            PROFILE.replace("bad_when", "bad"),
            "mine.toml): status.1.bad is not a setting; use address, bit",
        ),
        ({}, PROFILE + "channels = ['co']", "status: co has no register"),
        ({}, "port = 'COM3'\n" + PROFILE, "so port belongs in the settings"),
        ({}, "version = 2\n" + PROFILE, "has version 2"),
    ],
)
def test_a_mistake_in_a_polled_node_or_its_profile_is_named(tmp_path, change, profile, message):
    (tmp_path / "mine.toml").write_text(profile)
    sensor = {"type": "modbus", "profile": "mine.toml", "address": "monitor.test"}
    with pytest.raises(EvinetError, match=re.escape(message)):
        polled_settings({"node": "m1", "asset": "T1", "sensors": [sensor]} | change, GASES, tmp_path)
