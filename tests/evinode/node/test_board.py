"""The calls that only an ESP32 has, against stand-ins that behave as its documentation and source say."""

import asyncio
import calendar
import importlib
import sys
import time
from types import SimpleNamespace
from unittest.mock import MagicMock, call

import pytest

from evinet.boards.ethernet import Ethernet
from evinet.boards.firmware import board_sources
from evinode import link, loader, runtime, sensors, wire_host
from evinode.life import Life
from evinode.settings import Settings
from tests.support.node_bench import Bench
from tests.support.node_rig import settings

Y2K = 946684800
ONLY_ON_A_BOARD = ("board", "ethernet", "heap")
STATIC = {"dns": "10.0.0.2", "address": "10.0.0.5", "netmask": "255.255.255.0", "gateway": "10.0.0.1"}


class Radio:
    """Like the real driver, it fails if told to connect while it is still trying."""

    IF_STA = 0

    def __init__(self):
        self.calls, self.trying, self.in_range = [], False, False

    def __call__(self, interface):
        return self

    def active(self, on):
        self.calls.append("on" if on else "off")

    def disconnect(self):
        self.trying = False

    def connect(self, ssid, password):
        if self.trying:
            raise OSError("Wifi Internal Error")
        self.trying = True

    def isconnected(self):
        return self.trying and self.in_range

    def ifconfig(self, addresses):
        self.calls.append(addresses)

    def status(self, what=None):
        return -67 if what == "rssi" else 201


@pytest.fixture
def machine(monkeypatch):
    fake = MagicMock(PWRON_RESET=1, HARD_RESET=2, WDT_RESET=3, DEEPSLEEP_RESET=4, SOFT_RESET=5)
    fake.reset.side_effect = SystemExit("reset")
    monkeypatch.setitem(sys.modules, "machine", fake)
    return fake


@pytest.fixture
def sleeps(monkeypatch):
    waits = []

    async def sleep(seconds):
        waits.append(seconds)

    monkeypatch.setattr(asyncio, "sleep", sleep)
    return waits


@pytest.fixture
def network(monkeypatch):
    fake = SimpleNamespace(WLAN=Radio(), LAN=MagicMock(), PHY_LAN8720=1, PHY_W5500=102)
    monkeypatch.setitem(sys.modules, "network", fake)
    return fake


@pytest.fixture(scope="module")
def shrunk_package(tmp_path_factory):
    folder, sources = tmp_path_factory.mktemp("shrunk"), board_sources()
    for name in ONLY_ON_A_BOARD:
        (folder / f"{name}.py").write_text(sources[f"evinode/{name}"])
    return folder


@pytest.fixture(params=["as written", "shrunk"])
def make_board(request, monkeypatch, machine, network, sleeps):
    """Makes a Board from settings. Its clock counts from 2000 and stands at 5 seconds."""
    if request.param == "shrunk":
        monkeypatch.setattr("evinode.__path__", [str(request.getfixturevalue("shrunk_package"))])
    clock = SimpleNamespace(gmtime=lambda seconds: time.gmtime(seconds + Y2K), time=lambda: 5)
    monkeypatch.setitem(sys.modules, "esp32", MagicMock())
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "time", clock)
        module = importlib.import_module("evinode.board")
    yield lambda **changes: module.Board(Settings(settings(**changes)))
    for name in ONLY_ON_A_BOARD:
        sys.modules.pop(f"evinode.{name}", None)


@pytest.fixture
def board(make_board, network):
    return make_board(wifi={"ssid": "yard"}, ntp_host="127.0.0.1"), network.WLAN


def test_a_static_address_is_set_before_wifi_connects(make_board, network):
    network.WLAN.in_range = True
    asyncio.run(make_board(wifi={"ssid": "yard"}, static_ip=STATIC).prepare(0))
    assert network.WLAN.calls == ["on", ["10.0.0.5", "255.255.255.0", "10.0.0.1", "10.0.0.2"]]


def test_ethernet_leaves_the_radio_off_and_waits_for_the_cable(make_board, network, machine):
    machine.Pin.side_effect = lambda number: f"pin {number}"
    lan = network.LAN.return_value
    lan.isconnected.return_value, lan.status.return_value = False, 1
    board = make_board(ethernet=Ethernet(board="olimex-esp32-poe").node_settings(), static_ip=STATIC)
    with pytest.raises(OSError, match=r"cannot join Ethernet \(status 1\)"):
        asyncio.run(board.prepare(0))
    lan.isconnected.return_value = True
    asyncio.run(board.prepare(1))
    pins = {"mdc": "pin 23", "mdio": "pin 18", "power": "pin 12", "ref_clk": "pin 17"}
    network.LAN.assert_called_once_with(phy_type=1, phy_addr=0, ref_clk_mode=machine.Pin.OUT, **pins)
    lan.ifconfig.assert_called_once_with(["10.0.0.5", "255.255.255.0", "10.0.0.1", "10.0.0.2"])
    assert (network.WLAN.calls, board.connected(), board.signal_dbm()) == ([], True, 0)


def test_an_ethernet_controller_gets_its_spi_bus(make_board, network, machine):
    machine.Pin.side_effect = lambda number: f"pin {number}"
    wiring = Ethernet(phy="W5500", cs=14, int=10, sck=13, mosi=11, miso=12)
    asyncio.run(make_board(ethernet=wiring.node_settings()).prepare(0))
    machine.SPI.assert_called_once_with(1, sck="pin 13", mosi="pin 11", miso="pin 12")
    network.LAN.assert_called_once_with(
        phy_type=102, phy_addr=1, spi=machine.SPI.return_value, cs="pin 14", int="pin 10"
    )
    del network.PHY_W5500
    with pytest.raises(OSError, match="no driver for W5500"):
        asyncio.run(make_board(ethernet=wiring.node_settings()).prepare(0))


@pytest.mark.parametrize("broker", [None, {"host": "unused", "port": 1}])
def test_the_first_reading_of_a_networked_sensor_waits_for_the_network(tmp_path, sleeps, broker):
    bench, joined = Bench(tmp_path, broker=broker), []
    bench.node.kernel.check = lambda: None

    async def prepare(failures):
        joined.append(True)

    def connected():
        return bool(joined) or sum(sleeps) >= 5

    class Monitor(sensors.Driver):
        async def measure(self, channel):
            return 9 if connected() else 1 / 0

    drivers, stop = (
        [Monitor({"measures": ["h2"]}, bench.node.channels)],
        MagicMock(**{"wake.side_effect": EOFError}),
    )
    with pytest.raises(EOFError):
        asyncio.run(
            runtime.keep_reading(
                bench.node, drivers, stop, print, SimpleNamespace(prepare=prepare, connected=connected)
            )
        )
    bench.drain()
    assert bench.host.decoded()[0].values[0] == 9


def test_wifi_disconnects_first_has_a_deadline_and_cycles_the_radio(board, sleeps, monkeypatch):
    board, radio = board
    for failures in range(4):
        assert "off" not in radio.calls
        with pytest.raises(OSError, match=r"cannot join Wi-Fi yard \(status 201\)"):
            asyncio.run(board.prepare(failures))
    assert radio.calls[-2:] == ["off", "on"]
    assert sum(sleeps) < 4 * 32
    assert board.signal_dbm() == 0
    radio.in_range = True
    ntptime = MagicMock(**{"settime.side_effect": OSError})
    monkeypatch.setitem(sys.modules, "ntptime", ntptime)
    asyncio.run(board.prepare(4))
    assert (board.signal_dbm(), ntptime.host, ntptime.settime.call_count) == (-67, "127.0.0.1", 1)


def test_the_date_for_tls_is_set_from_unix_time_and_never_to_nothing(board, machine):
    board[0].set_date(0, only_forwards=True)
    board[0].set_date(calendar.timegm((2027, 3, 1, 12, 30, 59)), only_forwards=True)
    assert machine.RTC().datetime.call_args_list == [call((2027, 3, 1, 0, 12, 30, 59, 0))]


def test_the_reset_cause_is_named(board, machine):
    machine.reset_cause.return_value = machine.WDT_RESET
    assert wire_host.RESET_CAUSES[board[0].reset_cause()] == "watchdog"


def test_the_reset_after_flashing_is_planned_and_a_later_panic_is_not(bench):
    hard_reset = wire_host.RESET_CAUSES.index("hard reset")
    boots = [Life(bench.storage, written, hard_reset) for written in (100, 100, 200, 100)]
    causes = [wire_host.RESET_CAUSES[life.reset_cause] for life in boots]
    assert causes == ["planned restart", "hard reset", "planned restart", "hard reset"]


def test_reconnection_backs_off_with_jitter(bench, sleeps):
    async def no_network(failures):
        raise OSError if failures < 15 else SystemExit

    bench.node.settings.broker = {"host": "unused"}
    board = SimpleNamespace(prepare=no_network, system_free=lambda: (90_000, 60_000))
    with pytest.raises(SystemExit):
        asyncio.run(link.Link(bench.node, board=board).run())
    assert all(0.5 * 2**i <= wait <= 0.75 * 2**i for i, wait in enumerate(sleeps[:8]))
    assert all(120 <= wait <= 180 for wait in sleeps[8:])
    assert len(set(sleeps[8:])) > 1


@pytest.mark.parametrize("interrupted", [False, True])
def test_the_watchdog_starts_after_a_grace_and_gives_way_to_an_upload(
    machine, monkeypatch, bench, interrupted
):
    def run(slot, feed):
        feed()
        if interrupted:
            raise KeyboardInterrupt

    monkeypatch.chdir(bench.folder)
    monkeypatch.setattr(runtime, "run", run)
    monkeypatch.setattr(loader, "sys", SimpleNamespace(platform="esp32"))
    monkeypatch.setattr(loader, "time", SimpleNamespace(sleep=machine.sleep))
    if interrupted:
        loader.main()
    else:
        with pytest.raises(SystemExit, match="reset"):
            loader.main()
    last = call.WDT(timeout=3_600_000) if interrupted else call.reset()
    assert machine.mock_calls == [call.sleep(3), call.WDT(timeout=120_000), call.WDT().feed(), last]


@pytest.mark.parametrize(("cause", "safe"), [("watchdog", True), ("hard reset", True), ("power on", False)])
def test_hangs_and_panics_lead_to_safe_mode_and_power_cuts_do_not(bench, cause, safe):
    modes = [Life(bench.storage, 100, wire_host.RESET_CAUSES.index(cause)).safe_mode for _ in range(4)]
    assert modes == [False, False, False, safe]
    assert not Life(bench.storage, 101, 0).safe_mode, "flashing gives a fresh start"


def supervise(bench, life):
    """Run the supervisor on the bench's clock; return whether it asked for a restart."""

    def feed():
        bench.wait(60_000)
        if bench.ticks > 7_200_000:
            raise EOFError

    with pytest.raises((EOFError, runtime.Restart)) as ended:
        asyncio.run(runtime.supervise(bench.node, link.Link(bench.node), life, None, feed))
    return ended.type is runtime.Restart


def test_a_steady_run_forgives_crashes_and_keeps_the_last_good_time(bench, sleeps):
    life = [Life(bench.storage, 100, 3) for _ in range(3)][-1]
    bench.sample()
    bench.drain()
    assert not supervise(bench, life)
    after = Life(bench.storage, 100, 3)
    assert (after.safe_mode, after.time_s) == (False, 1_800_000_060)


def test_safe_mode_tries_again_after_an_hour(bench, sleeps):
    life = [Life(bench.storage, 100, 3) for _ in range(4)][-1]
    assert supervise(bench, life)
    assert bench.ticks == 3_600_000


def test_the_flashed_files_stand_in_for_a_kept_slot_for_an_hour(bench, sleeps):
    bench.storage.write("slots.json", b'{"version": 1, "good": "a", "trial": "."}')
    bench.boot()
    assert supervise(bench, Life(bench.storage, 100, 1))
    assert bench.ticks == 3_600_000


def test_a_sensor_that_hangs_costs_only_its_own_values_and_is_reported(bench, monkeypatch):
    class Hanging(sensors.Driver):
        async def measure(self, feature):
            await asyncio.Event().wait()

    features = bench.node.kernel.features
    drivers = sensors.build(
        [{"driver": "demo", "measures": ["h2"], "values": {"h2": 9}, "noise": 0}], features
    )
    drivers.append(Hanging({"measures": ["ch4"]}, features))
    monkeypatch.setattr(runtime, "SENSOR_DEADLINE_S", 0.3)
    bench.sample()
    asyncio.run(runtime.take_reading(bench.node, drivers))
    bench.drain()
    assert str(bench.host.decoded()[1].values) == "(9.0, nan, nan, nan, nan)"
    assert (bench.host.report.health.sensor_errors, bench.host.report.health.failing_sensors) == (1, 0b10)
