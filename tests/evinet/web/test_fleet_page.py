import csv
import io
import re
from types import SimpleNamespace

import pytest

from evinet.alarms.alarm import utc_text
from evinet.fleet.queries import Queries
from evinet.site.folder import Site
from tests.support.reports import ARCING, HEALTHY, HOUR
from tests.support.web import AS_BROWSER, get, serving, store_samples, words

FAILED = (float("nan"),) * 5


@pytest.fixture
def dashboard(empty):
    with serving(empty.queries, empty.site.path) as client:
        yield client


def listed(client, query=""):
    return re.findall(r'<tr id="asset-north/([^"]+)"', client.get(f"/?{query}").text)


def test_the_list_is_narrowed_alike_on_the_page_in_the_export_and_in_the_api(empty, dashboard):
    store_samples(
        empty,
        "Harbour,T1,2026-12-20,8,3,2,3,0",
        "Harbour,T2,2024-01-20,8,3,2,3,0",
        "Hill,T1,2027-01-15,900,210,35,420,610",
        header="Substation,Asset,Date,H2,CH4,C2H6,C2H4,C2H2",
    )
    for query, expected in {
        "": ["Hill-T1", "Harbour-T1", "Harbour-T2"],
        "substation=Harbour": ["Harbour-T1", "Harbour-T2"],
        "condition=act": ["Hill-T1"],
        "overdue=1&substation=Harbour": ["Harbour-T2"],
        "condition=watch": [],
    }.items():
        assert listed(dashboard, query) == expected
        assets = dashboard.get(f"/api/v1/assets?{query}").json()["items"]
        assert [asset["name"] for asset in assets] == expected
        rows = csv.DictReader(io.StringIO(dashboard.get(f"/api/v1/triage.csv?{query}").text))
        assert [row["asset"] for row in rows] == [asset["display_name"] for asset in assets]
    assert dashboard.get("/api/v1/triage.xlsx").content.startswith(b"PK")
    (arcing,) = get(dashboard, "assets", condition="act")["items"]
    row = words(dashboard, "/", "asset-north/Hill-T1")
    assert all(text in row for text in ("Hill T1 Act D2", arcing["reason"], arcing["action"], "2027-01-16"))


def test_a_search_finds_the_very_name_first_and_print_has_every_row(empty, dashboard):
    store_samples(empty, *(f"T{number},2026-12-20,{number},3,2,3,0" for number in range(1, 201)))
    assert listed(dashboard, "search=T1")[0] == listed(dashboard, "search=t+1")[0] == "T1"
    assert words(dashboard, "/register?search=T1", "records").split("Remarks ")[1].startswith("T1 ")
    assert (len(listed(dashboard)), len(listed(dashboard, "rows=all"))) == (50, 200)


def test_a_site_of_samples_alone_needs_no_aggregator(tmp_path):
    site = Site.open(tmp_path / "north")
    with site.open_store() as store, serving(Queries(store), site.path) as client:
        assert "Import your laboratory's samples" in words(client, "/")
        store_samples(SimpleNamespace(site=site, queries=Queries(store)), "T1,2020-01-20,8,3,2,3,0")
        for path in ("/", "/nodes", "/register", "/assets/north/T1"):
            assert 'class="problem"' not in client.get(path).text
        page = words(client, "/assets/north/T1")
        assert "Sample 2020-01-20 8 3 2 3 0" in page
        assert "node" not in page


def test_a_row_gives_the_present_gases_and_not_those_of_an_old_alarm(empty, dashboard):
    node = empty.node()
    empty.run(30, {node: HEALTHY})
    empty.run(8, {node: (8.0, 3.0, 2.0, 3.0, 12.0)})
    empty.run(8, {node: (120.0, 300.0, 90.0, 486.0, 12.0)})
    empty.send(node.measure(empty.now + 1, (120.0, 300.0, 90.0, 486.0, 12.0)))
    assert "ethylene is 486 ppm" in words(dashboard, "/", "asset-north/T1").lower()


def test_no_fault_is_named_from_the_clean_oil_after_an_arc(empty):
    node = empty.node()
    empty.run(30, {node: HEALTHY})
    empty.run(10, {node: ARCING})
    assert empty.state().diagnosis == "D2"
    empty.run(3, {node: (20.0, 8.0, 6.0, 4.0, 0.2)})
    state = empty.state()
    assert (state.condition, state.diagnosis, state.severity) == ("act", None, "critical")
    assert "cooling" not in state.action


def test_a_burst_that_only_fades_has_not_got_worse(empty, dashboard):
    node = empty.node()
    empty.run(30, {node: HEALTHY})
    for share in (1, 0.8, 0.6, 0.4):
        empty.run(6, {node: tuple(ppm * share for ppm in ARCING)})
    row = words(dashboard, "/", "asset-north/T1")
    assert "Critical alarm" in row
    assert "worse" not in row


@pytest.mark.parametrize("mishap", ["sensors fail", "node is moved"])
def test_an_asset_without_evidence_gives_its_last_sound_reading_and_keeps_its_place(empty, dashboard, mishap):
    store_samples(empty, "T5,2027-01-10,100,3,2,3,0")
    node = empty.node()
    empty.run(8, {node: ARCING})
    last = empty.now
    if mishap == "node is moved":
        node = empty.node(asset="T2", epoch=8)
    for _ in range(7 * 12):
        empty.now += 2 * HOUR
        node.measure(empty.now, FAILED if mishap == "sensors fail" else HEALTHY)
    node.drain(empty.aggregator)
    first, second, *_ = get(dashboard, "assets")["items"]
    assert (first["name"], second["condition"], first["overdue"]) == ("T1", "watch", True)
    assert first["last_sound"] == {"time": utc_text(last)[:19] + "Z", "condition": "act", "diagnosis": "D2"}
    for said in (words(dashboard, "/", "asset-north/T1"), words(dashboard, "/assets/north/T1", "verdict")):
        assert "The last sound reading, on 2027-01-15, said act, D2" in said
        assert "7 d ago" in said
        assert "has come yet" not in said


def test_a_node_has_one_state_under_its_alarms_name_with_a_link_and_a_next_step(rig, client):
    rig.nodes["quiet-b"], liar = rig.node("quiet-b", "quiet"), rig.node("quiet-c", "quiet")
    for _ in range(12):
        rig.run(
            1,
            {node: ARCING if "arcing" in name else HEALTHY for name, node in rig.nodes.items()}
            | {liar: ARCING},
        )
    nodes = {node["name"]: node for node in get(client, "nodes")["items"]}
    for name, state, status in (("silent-a", "stale", "silent"), ("quiet-c", "disagreeing", "disagreeing")):
        node = nodes[name]
        alarm = get(client, f"alarms/{node['alarm']}")
        assert (node["state"], node["status"], alarm["kind"], alarm["node"]) == (state, status, status, name)
        assert words(client, "/nodes", f"node-north/{name}").startswith(f"{name} {status.capitalize()} Alarm")
        assert node["action"] in words(client, "/nodes", f"node-north/{name}")
        assert f'href="/alarms/{node["alarm"]}"' in client.get("/nodes").text
    assert [name for name, node in nodes.items() if node["state"] != "ok" and not node["action"]] == []


def test_made_up_readings_are_shown_as_made_up(empty, dashboard):
    empty.run(3, {empty.node(made_up=True): ARCING})
    for path in ("/", "/nodes", "/assets/north/T1", "/assets/north/T1/figures", "/api/v1/triage.csv"):
        assert "made up" in dashboard.get(path).text.lower(), path
    assert get(dashboard, "assets/north/T1")["made_up"]


def test_a_bad_address_is_refused_in_the_pages_own_words(client):
    for path, said in {
        "/assets/north/quiet?days=0": "“days” cannot be 0: the least is 1.",
        "/?page=two": "“page” cannot be two: give a whole number.",
        "/assets/north/quiet/figures?start=2027-01-02&end=2027-01-01": "A period ends after it starts",
    }.items():
        response = client.get(path, headers=AS_BROWSER)
        assert (response.status_code, said in response.text) == (422, True), path


@pytest.mark.parametrize("fate", ["silent", "revoked"])
def test_the_pages_show_an_arc_that_an_older_normal_sample_would_hide(empty, dashboard, fate):
    store_samples(empty, "T1,2027-01-10,8,3,2,3,0")
    empty.run(8, {empty.node(): ARCING})
    if fate == "revoked":
        empty.site.revoke("n1")
    empty.now += 48 * HOUR
    empty.aggregator.tick()
    for said in (words(dashboard, "/", "asset-north/T1"), words(dashboard, "/assets/north/T1", "verdict")):
        assert all(text in said for text in ("Unknown", "said act, D2", "Take a sample at once."))
    assert dashboard.get("/assets/north/T1/figures").is_success
    assert get(dashboard, "assets/north/T1")["condition"] is None
