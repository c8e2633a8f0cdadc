"""Plant files as people type them, and what provisioning makes of them."""

import json
import stat

import pytest

from evinet.assets import Asset
from evinet.cli import main
from evinet.errors import EvinetError
from evinet.polling.admitting import admit
from evinet.polling.keys import Broker, read_keys
from evinet.polling.plant import MAX_NODES, read_plant
from evinet.polling.poller import Poller
from evinet.site.certificates import broker_names, own_certificate
from evinet.site.register import editing
from tests.support.models import fitted
from tests.support.polling import node_table, write_plant

BROKER = Broker(host="127.0.0.1", port=1)
GOOD = node_table("m1", "T1", "127.0.0.1:5020")
SECOND = node_table("m2", "T2", "127.0.0.1:5021")


def admitted(site, folder, *tables):
    return admit(site, read_plant(write_plant(folder, *tables)), BROKER)


@pytest.fixture
def evinet(capsys):
    def run(*words):
        with pytest.raises(SystemExit) as ended:
            main(list(map(str, words)))
        return ended.value.code, capsys.readouterr().err

    return run


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "lists no node"),
        (GOOD.replace("[[nodes]]", "[nodes]"), "double brackets"),
        (GOOD.replace("[[nodes", "[[node"), r"'node' is not a setting; begin each node with \[\[nodes"),
        (GOOD.replace("nodes.sensors", "sensors"), r"under \[\[nodes.sensors"),
        (GOOD.replace("[[nodes.sensors]]", "[nodes.sensors]"), "node m1: .*double brackets"),
        (GOOD.replace("[[nodes.sensors]]", ""), "node m1: type is not a setting of a node"),
        ("interval_s = 60\n" + GOOD, "interval_s belongs to a node"),
        (GOOD + SECOND.replace('node = "m2"', ""), "number 2: node is missing"),
        (GOOD + SECOND.replace('"T2"', "2"), "node m2: asset must be text in quotes"),
        (GOOD + SECOND.replace('"T2"', '" "'), "node m2: an asset's name"),
        (GOOD + SECOND.replace("m2", "M1"), "node M1: .*number 1 and number 2 have this name"),
        (GOOD + SECOND.replace("m2", "m 2"), "node m 2: the node name"),
        (GOOD + SECOND.replace("interval_s", "interval"), "node m2: interval is not a setting"),
        (GOOD + SECOND.replace("= 1", "= 0"), "node m2: interval_s"),
        (GOOD + SECOND.replace("address", "adress"), r"node m2: sensor 1 \(opt100\): adress is not a"),
        (GOOD + SECOND.replace("5021", "99999"), "node m2: sensor 1 .*address"),
        (GOOD + SECOND + "unit = 999", "node m2: sensor 1 .*unit"),
        ("[[nodes]]\n" * (MAX_NODES + 1), "at most 2,000 nodes"),
    ],
    ids=range(18),
)
def test_a_mistake_is_named_and_leaves_the_site_as_it_was(site, tmp_path, text, said):
    revision = site.revision
    with pytest.raises(EvinetError, match=rf"plant\.toml: .*{said}"):
        admitted(site, tmp_path, text)
    assert site.revision == revision


def test_assets_are_found_or_made_by_display_name_and_keep_their_models(site, tmp_path):
    with site.open_store() as store, editing(store, site.name, "kim") as register:
        register.add(Asset("7731", "Harbour T1"))
    own = fitted("odd units")[0]
    site.describe_asset("pump", own)
    names = ["harbour t1", "Süd 1", "Sud/1", "süd 1", "pump"]
    keys = admitted(site, tmp_path, *(node_table(f"m{n}", name, "127.0.0.1") for n, name in enumerate(names)))
    assert [node.asset for node in site.nodes()] == ["7731", "Sud-1", "Sud-1-2", "Sud-1", "pump"]
    assert site.provisioned_assets()["Sud-1"].name == "Süd 1"
    assert keys.models[keys.nodes["m4"].model] == own.node_tables()
    assert keys.models[keys.nodes["m0"].model] == site.default_model().node_tables()
    assert admit(site, read_plant(tmp_path / "plant.toml"), BROKER) == keys


def test_two_nodes_on_one_monitor_and_a_node_that_moves_are_pointed_out(site, tmp_path, caplog):
    site.provision("m2", "T9")
    keys = admitted(site, tmp_path, GOOD, SECOND.replace("5021", "5020"))
    Poller(read_plant(tmp_path / "plant.toml"), keys, tmp_path)
    assert "node m2 moves from asset T9 to T2" in caplog.text
    assert "nodes m1, m2 read the same registers of unit 240 at 127.0.0.1:5020" in caplog.text


def test_a_gateways_keys_are_its_own_nodes_and_nothing_more(site, tmp_path, evinet):
    other, authority = site.provision("board", "T1"), own_certificate(site)
    plant = write_plant(tmp_path, GOOD)
    assert evinet("gateway", plant, "--write-keys", "--broker", "hub.example", "--site", site.path)[0] == 0
    file = tmp_path / "plant.keys"
    keys, text = read_keys(file), file.read_text()
    assert keys.nodes["m1"].key == site.credentials(site.node("m1")).key
    assert (keys.broker.port, keys.broker.authority) == (8883, authority.authority.read_text().strip())
    assert "hub.example" in broker_names(site.path)
    secret = (site.path / "secret").read_text().strip()
    for foreign in secret, site.host_credentials.password, other.password, other.key.hex(), "PRIVATE":
        assert foreign not in text
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


def test_a_gateway_says_what_it_lacks(site, tmp_path, evinet, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plant, file = write_plant(tmp_path, GOOD), tmp_path / "plant.keys"
    write = ("gateway", plant, "--write-keys", "--site", site.path, "--broker", "127.0.0.1:1")

    def refusal(*words):
        status, said = evinet(*words)
        assert status == 1
        return said

    assert "neither" in refusal("gateway", plant)
    assert "needs --broker" in refusal(*write[:-2])
    assert "cannot connect to 0.0.0.0" in refusal(*write[:-1], "0.0.0.0")
    file.write_text("the user's own notes")
    assert "exists and is not" in refusal(*write)
    assert "is damaged" in refusal("gateway", plant)
    file.unlink()
    assert [evinet(*write)[0], evinet(*write)[0]] == [0, 0]
    write_plant(tmp_path, GOOD, SECOND)
    assert "node m2: it has no key" in refusal("gateway", plant)
    write_plant(tmp_path, GOOD.replace("T1", "T5"))
    assert "node m1: its key is for asset T1" in refusal("gateway", plant)
    file.write_text(json.dumps(json.loads(file.read_text()) | {"version": 2}))
    assert "newer evinet" in refusal("gateway", plant)
