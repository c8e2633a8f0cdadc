"""The whole of `evinet flash`: real mpremote against real MicroPython, real esptool against a mock loader."""

import json
import re
from contextlib import closing, contextmanager
from unittest.mock import patch

import pytest

from evinet.aggregator.aggregator import Aggregator
from evinet.aggregator.service import Service
from evinet.boards import board as board_module
from evinet.boards import firmware
from evinet.boards import image as image_module
from evinet.boards.ports import Port
from evinet.gas import GASES
from evinet.model import load_model
from evinet.site.certificates import own_certificate
from evinet.site.folder import Site
from tests.support.cabled_board import BROKER_NAME, make_image, superblock
from tests.support.modbus_devices import opt100, tcp_monitor
from tests.support.servers import Mosquitto, wait_until

NODE = ("--node", "n1", "--asset", "t1", "--wifi", "yard", "--wifi-password", "wifi-secret")
ARCING = "demo values={h2=600,ch4=150,c2h6=20,c2h4=250,c2h2=400}"


@pytest.fixture
def flash(evinet):
    def flash(board, *more, served=None, sensor="demo"):
        # The board cannot look up the other name, so without an aggregator it connects to nothing.
        where = (f"{BROKER_NAME}:{served.port}",) if served else ("nowhere.test", "--wait", 0)
        return evinet("flash", *NODE, "--port", board.port, "--sensor", sensor, "--broker", *where, *more)

    return flash


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(board_module, "ANSWER_S", 2)


@contextmanager
def wait_ending_after(*marks):
    """Let `--wait` run out as soon as the board has printed all of `marks`."""

    def lines(*arguments, real=Port.lines):
        log = ""
        for line in real(*arguments):
            yield line
            log += line
            if all(mark in log for mark in marks):
                return

    with patch.object(Port, "lines", lines):
        yield


@pytest.fixture
def image(tmp_path):
    def write(chip):
        (tmp_path / "image.bin").write_bytes(make_image(chip))
        return "--image", "image.bin"

    return write


def test_from_a_new_board_to_a_first_diagnosis(plug, flash, served, image, impatient):
    board = plug("esp32", micropython=None)
    done = flash(board, *image("esp32"), "--yes", served=served, sensor=ARCING)
    assert done.code == 0, done.err
    assert "Found an ESP32 on" in done.err
    assert re.search(r"self-test passed: 12 known answers, slowest step \d+ us, \d+ bytes of heap", done.err)
    assert wait_until(lambda: served.records)[0]["diagnosis"] in ("D1", "D2")
    assert board.flash[0x200000:].strip(b"\xff") == b"", "the factory's data would spoil the file system"
    login = served.site.credentials(served.site.node("n1"))
    assert (board.folder / "key").read_bytes() == login.key
    assert "wifi-secret" not in done.text
    assert login.password not in done.text


def test_a_board_reports_a_monitor_over_tls_with_the_sites_own_authority(plug, flash, tmp_path):
    with closing(Site.open(tmp_path / "evinet-site")) as site, site.open_store() as store:
        own = own_certificate(site, [BROKER_NAME])
        with (
            Aggregator(site, store, load_model()) as aggregator,
            Service(aggregator, listen="127.0.0.1:0", certificate=own.certificate, key=own.key) as service,
            tcp_monitor(opt100()) as address,
        ):
            monitor = f"opt100 address={address.replace('127.0.0.1', BROKER_NAME)}"
            done = flash(plug(), served=service, sensor=monitor)
    assert done.code == 0, done.err
    assert "trust this site's own authority" in done.err
    assert "co2=2800.0 moisture=9.5" in done.err


def test_flashing_again_keeps_the_spool_and_copies_only_what_changed(plug, flash, served):
    board = plug()
    with wait_ending_after("reading 1", "link down"):
        offline = flash(board, "--wait", 60, sensor=ARCING)
    assert offline.code == 1
    assert "did not reach the broker (link down: cannot look up nowhere.test)" in offline.err
    assert "`evinet serve --listen 0.0.0.0:1883`" in offline.err
    (board.folder / "evinode" / "node.py").write_text("raise SystemExit")  # it would hide node.mpy

    again = flash(board, served=served)
    assert again.code == 0, again.err
    assert int(re.search(r"Copying ([\d,]+)", again.err)[1].replace(",", "")) < 1000
    wait_until(lambda: len(served.records) == 2)
    assert [record["readings"]["h2"] > 500 for record in served.records] == [True, False]


def test_an_old_micropython_is_replaced_after_asking_and_the_files_stay(plug, flash, image, monkeypatch):
    board = plug("esp32c3", micropython="old", over="socket")
    (board.folder / "notes.txt").write_text("mine")
    before = bytes(board.flash)
    unasked = flash(board, *image("esp32c3"))
    assert "ESP32-C3 on socket://127.0.0.1" in unasked.err
    assert "The files on it stay. Run this again with --yes" in unasked.err
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr("typer.confirm", lambda *_, **__: False)
    assert "nothing was written" in flash(board, *image("esp32c3")).err
    monkeypatch.setattr("typer.confirm", lambda *_, **__: True)
    assert "is not an image for the ESP32-C3" in flash(board, *image("esp32c6")).err
    assert board.flash == before

    done = flash(board, *image("esp32c3"))
    assert done.code == 0, done.err
    assert board.flash.startswith(make_image("esp32c3"))
    assert (board.folder / "notes.txt").read_text() == "mine"


def test_a_node_that_no_longer_answers_is_repaired_without_losing_its_files(plug, flash, image, impatient):
    board = plug("esp32s3", micropython=None)
    board.flash[0x201000:0x201020] = superblock(2 << 20)
    (board.folder / "notes.txt").write_text("mine")
    done = flash(board, *image("esp32s3"), "--yes")
    assert done.code == 0, done.err
    assert (board.folder / "notes.txt").exists()


def test_an_old_file_system_on_a_larger_flash_needs_an_erase_which_keeps_the_spool(
    plug, flash, image, tmp_path
):
    board = plug("esp32c3", micropython="old", over="socket")
    board.flash += bytes(4 << 20)
    spool = {"state": b"", "1": bytes(range(256)) * 15}
    (board.folder / "spool").mkdir()
    for name, content in spool.items():
        (board.folder / "spool" / name).write_bytes(content)
    (board.folder / "notes.txt").write_text("mine")
    before = bytes(board.flash)
    refused = flash(board, *image("esp32c3"), "--yes")
    assert "would never start on it. Run this again with --erase" in refused.err
    assert board.flash == before

    with patch.object(board_module.SerialBoard, "restart"):  # the node would add to its spool
        done = flash(board, *image("esp32c3"), "--yes", "--erase")
    assert done.code == 0, done.err
    assert not (board.folder / "notes.txt").exists()
    assert {path.name: path.read_bytes() for path in (board.folder / "spool").iterdir()} == spool
    assert list((tmp_path / "evinet-site" / "saved-spools").iterdir()) == []


def test_psram_on_an_esp32_takes_its_own_image_and_two_pins(plug, flash, image):
    board = plug("esp32", over="socket")
    before = bytes(board.flash)
    assert re.search(
        r"fetch \S+/ESP32_GENERIC-SPIRAM-\S+ and give it with --image", flash(board, "--psram").err
    )
    refused = flash(board, "--psram", *image("esp32"), "--yes", sensor="opt100 tx=17 rx=16")
    assert "GPIO 17 is taken by the PSRAM" in refused.err
    assert board.flash == before


def test_a_node_short_of_memory_is_not_blamed_on_the_firewall(plug, flash):
    boot = """
def no_memory(*_):
    raise OSError(-17040, "MBEDTLS_ERR_RSA_PUBLIC_FAILED+MBEDTLS_ERR_MPI_ALLOC_FAILED")
sys.modules["socket"].socket = no_memory
"""
    with wait_ending_after("reading 1", "link down"):
        done = flash(plug(boot=boot), "--broker", BROKER_NAME, "--wait", 60)
    assert "It ran out of memory while connecting" in done.err
    assert "firewall" not in done.err


@pytest.mark.parametrize("after", [20, 3000, 50_000])
def test_a_pulled_cable_leaves_a_board_that_can_be_flashed_again(plug, flash, after):
    board = plug()
    board.pull_after = after
    pulled = flash(board)
    assert pulled.code == 1
    assert "check the cable and flash it again" in pulled.err
    assert not (board.folder / "main.py").exists()
    board.power_cycle()
    assert flash(board).code == 0
    wait_until(lambda: b"evinode: reading 1" in board.log)


def test_a_cable_pulled_while_micropython_is_written(plug, flash, image):
    board = plug("esp32", micropython="old")

    def write_until_pulled(*arguments, real=image_module.write_image):
        board.pull_after = board.received + 5000
        real(*arguments)

    with patch.object(image_module, "write_image", write_until_pulled):
        pulled = flash(board, *image("esp32"), "--yes")
    assert pulled.code == 1
    assert "error: writing MicroPython failed" in pulled.err
    board.power_cycle()
    assert flash(board, *image("esp32"), "--yes").code == 0


def test_a_file_that_arrives_damaged_is_sent_again(plug, flash):
    # The first piece that this board decodes comes out one byte short.
    board = plug(
        boot="""
import binascii
def decode(text, real=binascii.a2b_base64, calls=[]):
    calls.append(0)
    return real(text)[len(calls) == 1 and not os.getenv("RUN_MAIN"):]
sys.modules["binascii"] = Patched(binascii, a2b_base64=decode)
"""
    )
    assert flash(board).code == 0
    assert (board.folder / "evinode/__init__.mpy").read_bytes() == firmware.compile_firmware("x64", {})[
        "evinode/__init__.mpy"
    ]


def test_a_node_whose_kernel_gives_a_wrong_answer_is_not_started(plug, flash, monkeypatch):
    def one_bit_off(tables, right=firmware.known_answers):
        known = json.loads(right(tables))
        known["cases"][4][1][0] ^= 1
        return json.dumps(known).encode()

    monkeypatch.setattr(firmware, "known_answers", one_bit_off)
    board = plug()
    done = flash(board)
    assert "the self-test failed, so the node was not started (ValueError: case 5 gave" in done.err
    assert not (board.folder / "main.py").exists()


@pytest.mark.parametrize(
    ("board", "arguments", "message"),
    [
        ({"heap": "70K"}, (), "bytes of RAM and this ESP32 has room for"),
        ({"chip": "esp32c6"}, ("--chip", "esp32"), "is an ESP32-C6; correct --chip"),
        ({"chip": "esp32c61"}, (), "cannot run on 'ESP32C61'"),
        (
            {"chip": "esp32s2"},
            ("--sensor", "modbus tx=25 rx=26 unit=1 registers={c2h2=0}"),
            "GPIO 25 does not exist",
        ),
        (
            {"boot": "sys.modules['os'].statvfs = lambda _: (4096, 4096, 512, 5, 5)"},
            (),
            "the board has 20,480 free",
        ),
    ],
    ids=["model too large", "other chip", "unknown chip", "wrong pin", "full"],
)
def test_a_board_that_does_not_suit_is_left_as_it_was(plug, flash, board, arguments, message):
    board = plug(**board)
    done = flash(board, *arguments, sensor="demo values={h2=1}")
    assert done.code == 1
    assert message in done.err
    assert list(board.folder.iterdir()) == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            ("--broker", "localhost", "--site", "my site"),
            "`evinet serve --site 'my site' --listen 0.0.0.0:1883`",
        ),
        (("--sensor", "demo values.a/b=1"), f"use one of {', '.join(GASES)}"),
    ],
)
def test_what_needs_no_board_is_refused_before_touching_it(plug, flash, arguments, message):
    board = plug()
    assert message in flash(board, *arguments).err
    assert board.received == 0


def test_the_wifi_password_is_asked_for_unseen(plug, evinet, monkeypatch):
    board = plug()
    command = ("flash", *NODE[:-2], "--port", board.port, "--broker", "nowhere.test", "--sensor", "demo")
    assert "what is missing: the Wi-Fi password" in evinet(*command).err
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr("typer.prompt", lambda *_, hide_input, **__: hide_input and "typed-secret")
    assert evinet(*command, "--wait", 0).code == 0
    assert json.loads((board.folder / "settings.json").read_text())["wifi"]["password"] == "typed-secret"


def test_a_broker_with_no_aggregator_is_told_apart(plug, flash):
    with Mosquitto() as broker, wait_ending_after("reading 1", "evinode: connected"):
        done = flash(plug(), served=broker)
    assert done.code == 1
    assert "reached the broker, but no aggregator of this site acknowledged" in done.err


def test_the_wait_ends_on_time_if_the_node_says_nothing(plug, flash, tmp_path):
    (tmp_path / "probe.py").write_text("import time\ntime.sleep(1000)")
    done = flash(plug(), "--wait", 1, sensor="custom file=probe.py measures=h2")
    assert "the node is flashed but took no reading" in done.err


def test_a_users_driver_runs_on_the_board_and_a_dead_sensor_is_not_called_success(
    plug, flash, served, tmp_path
):
    driver = """from evinode.sensors import Driver
class Sensor(Driver):
    async def measure(self, feature):
        return 84 / self.entry["divisor"]
"""
    (tmp_path / "My Probe.py").write_text(driver, encoding="utf-8-sig")
    board, sensor = plug(), "custom 'file=My Probe.py' measures=H2 options={divisor=%d}"
    dead = flash(board, served=served, sensor=sensor % 0)
    assert dead.code == 1
    assert "sensor 1 failed: h2: divide by zero" in dead.err
    assert "no sensor gave a value" in dead.err
    assert "h2=42.0" in flash(board, served=served, sensor=sensor % 2).err


def test_a_driver_that_crashes_the_node_ends_the_wait(plug, flash, tmp_path):
    (tmp_path / "probe.py").write_text("import absent_library")
    done = flash(plug(), "--wait", 200, sensor="custom file=probe.py measures=h2")
    assert "absent_library" in done.err
    assert "keeps crashing" in done.err
