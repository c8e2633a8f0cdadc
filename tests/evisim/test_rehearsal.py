"""A rehearsal in a site that has real readings and alarms of its own."""

from contextlib import contextmanager

import pytest

from evinet.cli import main
from evinet.errors import EvinetError
from evinet.fleet.alarms import list_alarms
from evinet.fleet.nodes import list_nodes
from evinet.fleet.queries import Queries
from evinet.polling.finding import broker_from_here
from evinet.site.folder import Site
from evinet.site.register import editing
from evisim.rehearsal import cast
from evisim.rehearsal.playing import ARC, Script, rehearsing
from evisim.scenarios import load_scenario, parse_scenario
from tests.support.polling import serving, stored
from tests.support.servers import wait_until

SAMPLES = "Transformer,Date,H2,CH4,C2H6,C2H4,C2H2\n{},2026-05-04,600,150,30,290,380\n"
TWO_UNITS = """
version = 1
days = 1
nodes = { count = 2, gases = [["h2"], ["ch4", "c2h2", "o2"]] }
transformer = [{ name = "T", count = 2 }]
"""


def evinet(*words):
    with pytest.raises(SystemExit) as ended:
        main(list(map(str, words)))
    return ended.value.code


def import_an_arc(site, asset):
    (file := site.path.with_name("lab.csv")).write_text(SAMPLES.format(asset))
    assert evinet("import", file, "--site", site.path) == 0


@pytest.fixture
def site(tmp_path):
    site = Site.open(tmp_path / "north")
    import_an_arc(site, "arc")  # the name of the scenario's transformer too
    site.provision("n1", "arc")
    return site


@contextmanager
def playing(site, scenario, **options):
    with site.open_store() as store:
        script, broker = Script(scenario, interval_s=1, **options), broker_from_here(site, None, None, None)
        with rehearsing(site, store, broker, script, lambda *_: None) as rehearsal:
            yield rehearsal


def what_stands(site):
    with site.open_store() as store:
        queries = Queries(store, site.name)
        return {
            "readings": stored(site),
            "assets": [summary.display_name for summary in queries.fleet()],
            "nodes": [node.name for node in (*list_nodes(queries), *site.nodes())],
            "alarms": [alarm for alarm in list_alarms(queries) if alarm["cleared"] is None],
        }


def test_an_arc_raises_its_own_alarm_each_time_and_leaves_the_real_ones_untouched(site):
    sooner = parse_scenario(ARC.read_text().replace("1.05", "0.55").replace("1.15", "0.65"))
    with serving(site):
        before = what_stands(site)
        assert len(before["alarms"]) == 1
        for scenario in load_scenario(ARC), sooner:
            with playing(site, scenario, substation="Harbour") as rehearsal:
                (entry,) = rehearsal.assets
                assert (entry.number, entry.asset.substation) == (2, "Harbour")
                (alarm,) = wait_until(
                    lambda: [
                        each
                        for each in what_stands(site)["alarms"]
                        if each["asset"] != "arc" and each["subject"] == "asset"
                    ]
                )
                assert (alarm["severity"], alarm["diagnosis"]) == ("critical", "D2")
                assert alarm["asset_name"] == "Rehearsal 1: arc (made up)"
                assert {(each["asset"], each["made_up"]) for each in stored(site)} == {
                    ("arc", False),
                    ("rehearsal.1", True),
                }
            assert what_stands(site) == before


def test_each_node_of_a_scenario_is_a_monitor_and_what_became_real_is_kept(site):
    with serving(site), playing(site, parse_scenario(TWO_UNITS)) as rehearsal:
        wait_until(lambda: len({each["node"] for each in stored(site) if each["made_up"]}) == 4)
        assert rehearsal.poller.problem is None
        for node, gases in ("1", {"h2"}), ("2", {"ch4", "c2h2"}):
            values = stored(site, f"rehearsal.2.made-up-{node}")[0]["readings"]
            assert {gas for gas, ppm in values.items() if ppm is not None} == gases
        import_an_arc(site, "rehearsal.1")
        with site.open_store() as store, editing(store, site.name, "kim") as register:
            register.merge("rehearsal.2", "arc")
    after = what_stands(site)
    assert [(each["asset"], each["made_up"]) for each in after["readings"]] == [
        ("arc", False),
        ("rehearsal.1", False),
    ]
    assert (len(after["assets"]), after["nodes"]) == (2, ["n1", "n1"])
    with site.open_store() as store:
        assert cast.add_assets(site, store, ["T"], "")["T"].asset.id == "rehearsal.3"


def test_what_a_killed_rehearsal_left_is_removed_with_no_aggregator(site, monkeypatch, capsys):
    with serving(site), monkeypatch.context() as killed:
        before = what_stands(site)
        killed.setattr(cast, "remove", lambda *_: None)
        with playing(site, parse_scenario(ARC.read_text().replace("c2h2 = 0", "c2h2 = 400"))):
            wait_until(lambda: len(what_stands(site)["alarms"]) > 1)
    for said in "Removed", "No rehearsal":
        assert evinet("rehearse", "--remove", "--site", site.path) == 0
        assert said in capsys.readouterr().err
        assert what_stands(site) == before


def test_a_rehearsal_that_cannot_run_adds_nothing(site):
    with pytest.raises(EvinetError, match="no aggregator is running"), playing(site, load_scenario(ARC)):
        pass
    with serving(site) as service:
        for scenario, listen, said in [
            (TWO_UNITS.replace("count = 2 }", "count = 200 }"), "127.0.0.1:0", "at most 247 nodes"),
            (TWO_UNITS, str(service.address), "cannot listen"),
        ]:
            with (
                pytest.raises(EvinetError, match=said),
                playing(site, parse_scenario(scenario), listen=listen),
            ):
                pass
    assert what_stands(site)["assets"] == ["arc"]
