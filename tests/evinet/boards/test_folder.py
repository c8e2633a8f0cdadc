import json
import stat
from contextlib import closing

import pytest

from evinet.boards.chips import CHIPS
from evinet.model import load_model
from evinet.site.folder import Site
from evinode.settings import Settings as NodeSettings
from tests.support.servers import make_certificates

OUT = ("flash", "--node", "n1", "--asset", "t1", "--out", "files")


def contents(folder):
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.mark.parametrize(
    ("chip", "arch"), [("esp32", 10), ("esp32s2", 10), ("esp32s3", 10), ("esp32c3", 11), ("esp32c6", 11)]
)
def test_folder_is_small_private_and_compiled_for_the_chip(evinet, tmp_path, chip, arch):
    done = evinet(*OUT, "--chip", chip)
    assert done.code == 0, done.err
    assert all(option in done.out for option in ("--wifi", "--broker", "--sensor"))
    folder = tmp_path / "files"
    files = contents(folder)
    assert [name for name in files if name.endswith(".py")] == ["main.py"]
    assert sum(map(len, files.values())) < 128_000
    assert files["evinode/kernel_math.mpy"][2] >> 2 & 15 == arch
    assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in [folder, *folder.rglob("*")])
    secret = (tmp_path / "evinet-site" / "secret").read_text().strip()
    assert not any(
        form in data for data in files.values() for form in (secret.encode(), bytes.fromhex(secret))
    )


def test_repeating_it_keeps_the_key_and_leaves_nothing_of_the_run_before(evinet, tmp_path):
    (tmp_path / "probe.py").write_text("class Sensor: pass")
    rich = (
        "--broker",
        "nowhere.test",
        "--ca",
        make_certificates(tmp_path)[0],
        "--broker-password",
        "broker-secret",
    )
    rich += (
        "--wifi",
        "yard",
        "--wifi-password",
        "wifi-secret",
        "--sensor",
        "custom file=probe.py measures=h2",
    )
    first = evinet(*OUT, "--chip", "esp32", *rich)
    before = contents(tmp_path / "files")
    assert "missing" not in first.text
    assert "-secret" not in first.text
    assert json.loads(before["settings.json"])["broker"]["password"] == "broker-secret"
    assert evinet(*OUT, "--chip", "esp32").code == 0
    after = contents(tmp_path / "files")
    assert before.keys() - after.keys() == {"ca.pem", "evinode/sensors/user_probe.mpy"}
    assert before["key"] == after["key"]
    evinet(*OUT, "--chip", "esp32", "--node", "n2")
    assert contents(tmp_path / "files")["key"] != before["key"]


def test_a_name_that_is_taken_on_another_asset_is_pointed_out(evinet):
    said = [evinet(*OUT, "--chip", "esp32", "--asset", asset).err for asset in ("t1", "t2", "t2")]
    assert said[0] == said[2] == ""
    assert "moves n1 from t1 to t2" in said[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), f"needs --chip: one of {', '.join(CHIPS)}"),
        (("--chip", "esp8266"), "cannot run on 'esp8266'"),
        (("--chip", "esp32", "--node", "a/b"), "node"),
        (("--chip", "esp32", "--site", "files/site"), "would hold the site's secret"),
        (("--chip", "esp32", "--out", "theirs"), "holds other files, such as main.py"),
        (("--chip", "esp32c3", "--sensor", "opt100 tx=25 rx=26"), "GPIO 25 does not exist"),
        (("--chip", "esp32", "--broker", "127.0.0.1"), "evinet serve --listen"),
        (
            ("--chip", "esp32", "--sensor", "custom file=theirs/main.py measures=h2"),
            "main.py: line 1 SyntaxError",
        ),
    ],
)
def test_a_refusal_writes_nothing(evinet, tmp_path, arguments, message):
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs" / "main.py").write_text("not Python at all")
    done = evinet(*OUT, *arguments)
    assert done.code == 1
    assert message in done.err
    assert done.err.count("\n") == 1
    assert contents(tmp_path) == {"theirs/main.py": b"not Python at all"}


def test_a_model_goes_to_one_asset_and_stays_with_it(evinet, tmp_path, wheel):
    def measured(node, asset, *model):
        assert (
            evinet(*OUT, "--node", node, "--asset", asset, "--chip", "esp32", "--sensor", "demo", *model).code
            == 0
        )
        return json.loads((tmp_path / "files" / "settings.json").read_text())["sensors"][0]["measures"]

    assert measured("p1", "pump", "--model", wheel) == ["speed", "heat"]
    assert "h2" in measured("n1", "t1")
    assert measured("p2", "pump") == ["speed", "heat"]
    with closing(Site.open(tmp_path / "evinet-site")) as site:
        assert site.default_model().id == site.asset_model("t1").id == load_model().id
    assert measured("p1", "pump", "--model", "built-in") == measured("p2", "pump") == measured("n1", "t1")


def test_an_asset_is_found_again_by_its_display_name_or_its_id(evinet, tmp_path):
    def asset_id(name):
        assert evinet(*OUT, "--chip", "esp32", "--asset", name).code == 0
        return json.loads((tmp_path / "files" / "settings.json").read_text())["asset"]

    assert {asset_id(name) for name in ("Süd / T 1", "süd /  t 1", "Sud-T-1")} == {"Sud-T-1"}
    with closing(Site.open(tmp_path / "evinet-site")) as site:
        assert site.provisioned_assets()["Sud-T-1"].name == "Süd / T 1"


def test_ethernet_with_a_static_address_needs_no_wifi_and_keeps_its_pins(evinet, tmp_path):
    wired = (*OUT, "--chip", "esp32", "--ethernet", "olimex-esp32-poe", "--broker", "nowhere.test")
    done = evinet(*wired, "--static-ip", "192.0.2.60/24", "--gateway", "192.0.2.1", "--sensor", "demo")
    assert (done.code, "missing" in done.out) == (0, False)
    node = NodeSettings(json.loads((tmp_path / "files" / "settings.json").read_text()))
    assert (node.wifi, node.ethernet["pins"]["power"]) == (None, 12)
    assert (node.static_ip["netmask"], node.static_ip["dns"]) == ("255.255.255.0", "192.0.2.1")
    assert "GPIO 25 is already taken by Ethernet" in evinet(*wired, "--sensor", "opt100 tx=25 rx=26").err
    assert "on Wi-Fi or on Ethernet" in evinet(*wired, "--wifi", "yard").err
    assert "has no interface for a LAN8720" in evinet(*wired, "--chip", "esp32c3").err


def test_a_channel_that_may_be_a_slip_is_pointed_out(evinet):
    done = evinet(*OUT, "--chip", "esp32", "--sensor", "demo values={h2=1,co2=1,c2h3=1}")
    assert "stored and charted but not diagnosed: c2h3\n" in done.err
