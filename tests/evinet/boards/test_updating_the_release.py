"""`evinet update` for a site and a node that release 0.1.0 made, with the real aggregator."""

import json
import shutil

import pytest

from evinet.model import load_model
from tests.support.cabled_board import BROKER_NAME
from tests.support.servers import wait_until

SETTINGS = """
wifi = {{ssid = "yard", password = "wifi-secret"}}
broker = {{address = "{address}"}}
sensors = [{{type = "demo", noise = 0, values = {{h2 = 600, ch4 = 150, c2h6 = 20, c2h4 = 250, c2h2 = 400}}}}]
"""


@pytest.fixture(autouse=True)
def released_site(released_node, tmp_path):
    shutil.copytree(released_node / "site", tmp_path / "evinet-site")


@pytest.fixture
def node(released_node, plug, served):
    """The running node, once its first reading has been diagnosed."""
    board = plug()
    shutil.copytree(released_node / "board", board.folder, dirs_exist_ok=True)
    settings = json.loads((board.folder / "settings.json").read_text())
    settings["broker"]["port"] = served.port
    (board.folder / "settings.json").write_text(json.dumps(settings))
    board.power_cycle()
    wait_until(lambda: served.records)
    return board


@pytest.fixture
def update(evinet, served):
    return lambda *what: evinet("update", "--broker", f"127.0.0.1:{served.port}", "--node", "n1", *what)


def diagnosed(served, count):
    wait_until(lambda: len(served.records) >= count)
    return {record["diagnosis"] for record in served.records}


def test_the_release_takes_a_new_model_alone_and_later_the_firmware(node, update, served):
    assert update("--model", "built-in").out == "n1 kept the update\n"
    assert (node.folder / "a/model.bin").read_bytes() == load_model().node_tables()
    assert (node.folder / "a/evinode/node.mpy").read_bytes() == (
        node.folder / "evinode/node.mpy"
    ).read_bytes()
    assert diagnosed(served, 2) <= {"D1", "D2"}
    assert update("--firmware").out == "n1 kept the update\n"
    assert (node.folder / "b/evinode/heap.mpy").exists()
    assert diagnosed(served, 3) <= {"D1", "D2"}


def test_settings_bring_the_firmware_that_they_need(node, update, served, tmp_path):
    (tmp_path / "node.toml").write_text(SETTINGS.format(address=f"{BROKER_NAME}:{served.port}"))
    done = update("--settings", "node.toml")
    assert (done.code, done.out) == (0, "n1 kept the update\n"), done.err
    assert "gets this release's firmware too" in done.err
    assert diagnosed(served, 2) <= {"D1", "D2"}


def test_after_a_rollback_the_trials_reading_is_diagnosed_too(node, update, served, tmp_path):
    (tmp_path / "node.toml").write_text(SETTINGS.format(address=f"nowhere.test:{served.port}"))
    done = update("--settings", "node.toml", "--trial", 1)
    assert "n1 rolled the update back" in done.err
    wait_until(lambda: b"acknowledged 3" in node.log)
    assert diagnosed(served, 3) <= {"D1", "D2"}
