"""`evinet update` end to end: a node in real MicroPython, the embedded broker and the real aggregator."""

import dataclasses
import itertools
import re
import shutil

import pytest

from evinet.boards import firmware, updating
from evinet.boards.chips import CHIPS
from evinet.boards.provision import Order
from evinet.boards.settings import load_settings
from evinet.model import load_model
from evinet.mqtt.client import BrokerClient, BrokerError
from tests.support.cabled_board import BROKER_NAME
from tests.support.servers import free_port, wait_until

SETTINGS = """
[wifi]
ssid = "yard"
password = "wifi-secret"
[broker]
address = "{address}"
[[sensors]]
type = "demo"
noise = 0
values = {values}
"""


@pytest.fixture
def settings(tmp_path, served):
    def write(values="{h2 = 12, ch4 = 6}", host=BROKER_NAME):
        (tmp_path / "node.toml").write_text(SETTINGS.format(address=f"{host}:{served.port}", values=values))
        return tmp_path / "node.toml"

    return write


@pytest.fixture
def node(plug, served, settings, tmp_path):
    """A running node, n1, whose first reading has been stored."""
    order = Order(served.site.path, "n1", "t1", load_settings(settings()), load_model())
    board = plug()
    for name, content in order.files(CHIPS["esp32"], "x64").items():
        (board.folder / name).parent.mkdir(exist_ok=True)
        (board.folder / name).write_bytes(content)
    board.power_cycle()
    wait_until(lambda: b"acknowledged 1" in board.log)
    return board


@pytest.fixture
def update(evinet, served, monkeypatch):
    monkeypatch.setattr(updating, "REPEAT_S", 0.3)
    return lambda *what: evinet("update", "--broker", f"127.0.0.1:{served.port}", *what)


@pytest.fixture
def other_model(tmp_path):
    model = dataclasses.replace(load_model(), risk_limit=load_model().risk_limit / 2)
    model.save(tmp_path / "model.json")
    return model


@pytest.fixture
def new_firmware(tmp_path, monkeypatch):
    """Make this release's firmware one whose runtime starts with another line."""

    def change(line):
        source = shutil.copytree(firmware.SOURCE, tmp_path / "release" / "evinode")
        (source / "runtime.py").write_text(f"{line}\n{(source / 'runtime.py').read_text()}")
        monkeypatch.setattr(firmware, "SOURCE", source)
        monkeypatch.setattr(firmware, "LOADER", source / "loader.py")

    return change


def test_settings_and_then_a_model_are_kept(node, update, settings, served, other_model):
    arcing = "{h2 = 600, ch4 = 150, c2h6 = 20, c2h4 = 250, c2h2 = 400}"
    done = update("--node", "n1", "--settings", settings(arcing))
    assert (done.code, done.out) == (0, "n1 kept the update\n"), done.err
    assert "wifi-secret" not in done.text
    assert wait_until(lambda: served.records[1:])[0]["diagnosis"] in ("D1", "D2")

    served.site.provision("asleep", "t2")
    done = update("--all", "--model", "model.json", "--wait", 5)
    assert (done.code, done.out) == (1, "n1 kept the update\n")
    assert "error: not updated, for want of an answer: asleep" in done.err
    assert update("--node", "n1", "--model", "model.json").out == "n1 has that model already\n"
    assert (node.folder / "b" / "model.bin").read_bytes() == other_model.node_tables()
    assert served.site.asset_model("t1").id == other_model.id
    assert wait_until(lambda: served.records[2:])[0]["diagnosis"] in ("D1", "D2")


def test_firmware_resumes_after_an_interruption_and_a_power_cut_on_a_bad_link(
    node, update, new_firmware, monkeypatch
):
    new_firmware("print('the next release')")
    sent, stop_at = itertools.count(1), 20

    class BadLink(BrokerClient):
        def send(self, messages):
            number = next(sent)
            if number == stop_at:
                raise KeyboardInterrupt
            if number % 23 == 0:
                raise BrokerError("lost")
            super().send(list(messages) * (number % 11 != 0) * (1 + (number % 5 == 0)))  # lost, or repeated

    monkeypatch.setattr(updating, "BrokerClient", BadLink)
    assert update("--node", "n1", "--firmware").code != 0
    node.power_cycle()
    held = (node.folder / "update.bin").stat().st_size
    done = update("--node", "n1", "--firmware")
    assert done.code == 0, done.err
    assert held > 0
    assert f"of which it has {held:,}" in done.err
    assert b"the next release" in node.log


def test_firmware_that_does_not_start_is_rolled_back_and_goes_no_further(node, update, new_firmware, served):
    new_firmware("raise RuntimeError('a bad release')")
    served.site.provision("n2", "t2")
    done = update("--all", "--firmware")
    assert done.code == 1
    assert "error: n1 rolled the update back" in done.err
    assert "Not sent to the other 1: n2" in done.err
    assert b"a bad release" in node.log
    wait_until(lambda: len(served.records) == 2, "a reading from the old firmware")


@pytest.mark.parametrize(
    "mistake", [{"values": "{h2 = 12}"}, {"host": "nowhere.test"}], ids=["sensor", "broker"]
)
def test_settings_that_lose_a_sensor_or_the_broker_are_rolled_back(
    node, update, settings, served, other_model, mistake
):
    done = update("--node", "n1", "--settings", settings(**mistake), "--model", "model.json", "--trial", 2)
    assert served.site.model(other_model.id)
    assert served.site.asset_model("t1").id == load_model().id
    assert done.code == 1
    assert "n1 rolled the update back" in done.err


def test_an_update_brings_a_node_to_its_own_assets_model(node, update, settings, served, other_model, wheel):
    served.site.describe_asset("t1", other_model)
    served.site.provision("p1", "pump", load_model(wheel))
    done = update("--node", "n1", "--settings", settings())
    assert done.code == 0, done.err
    assert "does not run its asset's model" in done.err
    assert (node.folder / "a" / "model.bin").read_bytes() == other_model.node_tables()


def test_a_node_in_safe_mode_is_mended(node, update, settings, served):
    (node.folder / "model.bin").write_bytes(b"damaged")
    node.power_cycle()
    wait_until(lambda: b"safe mode" in node.log)
    done = update("--all", "--settings", settings())
    assert done.code == 0, done.err
    wait_until(lambda: len(served.records) == 2)


def test_what_could_not_work_on_this_node_is_not_sent(node, update, settings, wheel, tmp_path):
    assert "other features than n1's; send --settings" in update("--all", "--model", wheel).err
    assert "cannot name a channel" in update("--all", "--settings", settings('{"c/o" = 1}')).err
    wired = re.sub(r'(?s)type = "demo".*', 'type = "opt100"\ntx = 34\nrx = 26', settings().read_text())
    (tmp_path / "wired.toml").write_text(wired)
    assert "add the chip to the settings" in update("--all", "--settings", "wired.toml").err
    (tmp_path / "wired.toml").write_text('chip = "esp32"' + wired)
    assert "GPIO 34 is an input only" in update("--all", "--settings", "wired.toml").err
    assert not (node.folder / "update.json").exists()


def test_refusals_that_need_no_node(update, served, settings, tmp_path):
    served.site.provision("n1", "t1")
    served.site.provision("stolen", "t1")
    served.site.revoke("stolen")
    (tmp_path / "part.toml").write_text("interval_s = 60")
    for arguments, message in [
        (("--firmware",), "name the nodes with --node"),
        (("--all",), "say what to send"),
        (("--node", "stolen", "--firmware"), "has no node 'stolen', or revoked it"),
        (
            ("--all", "--settings", "part.toml"),
            "would replace all of a node's settings, and lacks the network",
        ),
        (("--all", "--settings", settings(host="localhost")), "a board cannot reach the broker"),
        (("--all", "--firmware", "--broker", f"127.0.0.1:{free_port()}"), "cannot reach the broker"),
        (("--all", "--firmware", "--site", "elsewhere"), "is not a site"),
    ]:
        done = update(*arguments)
        assert (done.code, done.err.count("\n")) == (1, 1)
        assert message in done.err
