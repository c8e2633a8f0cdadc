import html
import json
import re
import shlex
import subprocess

import pytest
from prometheus_client.parser import text_string_to_metric_families

from evinet.fleet.queries import Queries
from evinet.site.folder import Site
from evinet.store.database import Store
from tests.support.reports import ARCING, HOUR
from tests.support.servers import Postgres
from tests.support.serving import Rig
from tests.support.web import (
    AS_BROWSER,
    MARKUP,
    flywheel_model,
    get,
    populate,
    serving,
    store_samples,
    upload,
)

PAGES = (
    "/",
    "/alarms",
    "/alarms?show=cleared",
    "/nodes",
    "/register",
    "/register/add",
    "/register/import",
    "/diagnose",
    "/api",
)


def metrics(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {
        (sample.name, *(value for _, value in sorted(sample.labels.items()))): sample.value
        for family in families
        for sample in family.samples
    }


def test_the_fleet_is_ranked_and_stale_assets_are_null(client, alarm):
    assets = get(client, "assets")["items"]
    assert [asset["name"] for asset in assets] == ["arcing", "new", "silent", "quiet"]
    assert [(a["diagnosis"], a["risk"]) for a in assets[1:3]] == [(None, None)] * 2
    assert (assets[0]["severity"], assets[0]["since"][:19]) == (alarm["severity"], alarm["raised"][:19])
    assert get(client, "assets", limit=1, offset=3) == {"total": 4, "items": assets[3:]}


def test_every_asset_turns_unknown_with_no_aggregator_running(rig, client):
    rig.now += 4 * HOUR
    assert {asset["diagnosis"] for asset in get(client, "assets")["items"]} == {None}
    assert not {row["condition"] for row in get(client, "assets")["items"]} - {None}
    assert "badge normal" not in client.get("/").text.partition('id="fleet"')[2]
    assert "No aggregator is writing this site" in client.get("/").text


def test_an_asset_comes_with_evidence_and_reasons(client):
    asset = get(client, "assets/north/arcing")
    assert asset["diagnosis"] == asset["methods"]["duval_triangle_1"] == "D2"
    assert [node["node"] for node in asset["nodes"]] == ["arcing-a", "arcing-b"]
    assert asset["nodes"][0]["readings"]["c2h2"] == pytest.approx(ARCING[4], rel=0.2)
    assert asset["reasons"]["sentences"][0].startswith("Act.")
    assert (asset["condition"], asset["gases"][0]) == ("act", "c2h2")
    page = client.get("/assets/north/arcing").text
    for node in asset["nodes"]:
        assert sum(node["masses"].values()) == pytest.approx(1)
        assert max(node["masses"], key=node["masses"].get) == "D2"
        assert f"{{D2}} <b>{node['masses']['D2']:.3f}</b>" in page


@pytest.mark.parametrize("name", ["silent", "new"])
def test_an_asset_without_evidence_has_every_view(client, name):
    asset = get(client, f"assets/north/{name}")
    assert (asset["diagnosis"], asset["risk"], len(asset["answer"])) == (None, None, 7)
    assert len(get(client, f"assets/north/{name}/history")["nodes"]) == (name == "silent")
    assert "Unknown" in client.get(f"/assets/north/{name}").text
    assert "triangle" not in client.get(f"/assets/north/{name}/figures").json()["figures"]


def test_history_keeps_to_its_period_and_its_points(client):
    whole = get(client, "assets/north/arcing/history")
    assert (whole["readings"], whole["diagnosis"][0], whole["diagnosis"][-1]) == (76, "Normal", "D2")
    part = get(client, "assets/north/arcing/history", start=whole["times"][5][:19], end=whole["times"][9])
    assert part["times"] == whole["times"][5:9]
    thin = get(client, "assets/north/arcing/history", points=4)["nodes"]["arcing-a"]["readings"]["h2"]
    assert (len(thin), max(thin)) == (4, max(whole["nodes"]["arcing-a"]["readings"]["h2"]))


def test_nodes_and_alarms_can_be_narrowed(client):
    states = {node["name"]: node["state"] for node in get(client, "nodes")["items"]}
    assert (states["quiet-a"], states["silent-a"], states["unheard"]) == ("ok", "stale", "never heard")
    assert get(client, "nodes", asset="arcing")["total"] == 2
    assert [a["kind"] for a in get(client, "alarms", site="north", asset="silent")["items"]] == ["silent"]
    assert get(client, "alarms", state="cleared")["total"] == 0


def test_bad_requests_get_one_line(client, alarm):
    for path, status in {
        "assets/north/nothing": 404,
        "assets/north/a%00b": 404,
        "assets/south/arcing/history": 404,
        "alarms/%ff": 404,
        "nothing": 404,
        "assets?limit=0": 422,
        f"alarms?offset={10**30}": 422,
        "nodes?asset=a%00": 422,
        "assets/north/arcing/history?start=yesterday": 422,
    }.items():
        response = client.get(f"/api/v1/{path}")
        assert (response.status_code, response.json()["detail"].count("\n")) == (status, 0), path
    path, kind = f"/api/v1/alarms/{alarm['id']}/acknowledge", {"Content-Type": "application/json"}
    for body in (
        "{",
        "[]",
        '{"notes": "x"}',
        json.dumps({"note": "x" * 2001}),
        "[" * 60_000,
        '{"by": "\\ud800"}',
    ):
        assert client.post(path, content=body, headers=kind).status_code in (400, 422), body[:20]
    assert client.post(path, json={"note": "x" * 70_000}).status_code == 413


def test_the_description_covers_every_route_and_names_no_other_host(client):
    description, page = client.get("/api/openapi.json"), client.get("/api").text
    paths = description.json()["paths"]
    assert {"/api/v1/assets/{site}/{name}/history", "/api/v1/diagnose", "/metrics", "/health"} <= set(paths)
    assert all(path in page for path in paths)
    assert "://" not in page.replace(client.dashboard.url, "") + description.text
    assert client.get("/docs").status_code == 404


def test_every_endpoint_with_a_body_has_an_example_and_the_page_shows_all(client):
    paths, page = client.get("/api/openapi.json").json()["paths"], client.get("/api").text
    operations = [(route, operation) for route, own in paths.items() for operation in own.values()]
    assert [route for route, each in operations if "requestBody" in each and "x-example" not in each] == []
    assert page.count("<code>curl ") == len(operations)


def test_the_examples_of_the_fleet_and_the_register_work_as_they_are_shown(empty, tmp_path):
    store_samples(empty, "T1,2026-05-01,8,3,2,3,0")
    (tmp_path / "register.csv").write_text("Name,Year\nT2,1990\n")
    with serving(empty.queries, empty.site.path) as client:
        commands = map(html.unescape, re.findall("<code>(curl .*?)</code>", client.get("/api").text, re.S))
        for command in (each for each in commands if re.search("/v1/(assets|triage|register)", each)):
            arguments = [
                *shlex.split(command.replace("\\\n", "")),
                "--fail-with-body",
                "-s",
                "--noproxy",
                "*",
            ]
            answer = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True)
            assert answer.returncode == 0, (command, answer.stdout)
        assert [asset["name"] for asset in get(client, "assets")["items"]] == ["T2", "T9"]


def test_metrics_give_no_risk_for_an_unknown_asset(client):
    found = metrics(client)
    assert found["evinet_asset_risk", "arcing", "north"] > 0.9
    assert ("evinet_asset_risk", "silent", "north") not in found
    assert (found["evinet_asset_unknown", "silent", "north"], found["evinet_healthy",]) == (1, 1)
    assert found["evinet_open_alarms", "no", "critical", "north", "asset"] == 1
    assert found["evinet_nodes", "north", "ok"] == 3


@pytest.mark.parametrize("normal", ["smooth", None])
def test_another_model_works_and_its_names_stay_text(empty, normal):
    model = flywheel_model(normal)
    empty.restart(model)
    empty.run(5, {empty.node("n1", "wheel", model=model): (9.0, 60.0)})
    with serving(empty.queries, empty.site.path) as client:
        assert metrics(client)["evinet_asset_diagnosis", "wheel", MARKUP, "north"] == 1
        assert get(client, "assets/north/wheel")["methods"] == {}
        report = upload(client, b"vibration,<b>heat</b>\n9,60\n", MARKUP, "/diagnose")
        report = client.get(report.headers["location"])
        for page in (report, *map(client.get, (*PAGES, "/assets/north/wheel", "/register/north/wheel"))):
            assert page.status_code == 200
            of_gases = () if page.url.path == "/api" else ("Duval", "ppm")
            assert [text for text in ("<img src=x", "<b>heat", *of_gases) if text in page.text] == [], (
                page.url
            )


def test_a_new_site_has_every_page(empty):
    empty.aggregator.beat("{}")
    with serving(empty.queries, empty.site.path) as client:
        assert {client.get(path).status_code for path in (*PAGES, "/?page=9", "/metrics")} == {200}
        assert "evinet flash" in client.get("/").text


def test_one_dashboard_spans_a_fleet_and_outlasts_its_database(tmp_path):
    with Postgres() as postgres:
        url = postgres.url
        sites = [Site.open(tmp_path / name) for name in ("north", "south")]
        with sites[0].open_store(url) as one, sites[1].open_store(url) as two, Store.at(url) as shared:
            north, _ = populate(Rig(sites[0], one)), populate(Rig(sites[1], two))
            with serving(Queries(shared, "north", lambda: north.now), tmp_path) as own:
                assert own.get("/api/v1/assets/south/arcing").status_code == 404
                assert [get(own, path, site="south")["total"] for path in ("assets", "alarms", "nodes")] == [
                    0
                ] * 3
            with serving(Queries(shared, clock=lambda: north.now), tmp_path) as client:
                assert [a["site"] for a in get(client, "assets")["items"][:2]] == ["north", "south"]
                assert {client.get(path).status_code for path in (*PAGES, "/assets/south/arcing")} == {200}
                assert [a["site"] for a in get(client, "assets", site="south")["items"]] == ["south"] * 4
                new, mute = (
                    {"name": "T9", "by": "kim"},
                    {"until": "2027-02-01", "reason": "work", "by": "kim"},
                )
                assert "name the site" in client.post("/api/v1/register", json=new).json()["detail"]
                client.post("/api/v1/register", json=new | {"site": "south"}).raise_for_status()
                client.post("/api/v1/register/south/arcing/mute", json=mute).raise_for_status()
                fleet = {(a["site"], a["name"]): a["muted_until"] for a in get(client, "assets")["items"]}
                assert [key for key in fleet if key[1] == "T9"] == [("south", "T9")]
                assert [key for key, until in fleet.items() if until] == [("south", "arcing")]
                assert "arcing (south)" in client.get("/api/v1/triage.csv").text
                assert "trend-c2h2" in client.get("/assets/south/arcing/figures").json()["figures"]
                postgres.kill()
                assert (client.get("/health").status_code, client.get("/health").text) == (503, "failing\n")
                assert "database" in client.get("/api/v1/health").json()["problems"]
                assert client.get("/", headers=AS_BROWSER).status_code == 503
                assert metrics(client)["evinet_healthy",] == 0
                postgres.start()
                assert client.get("/health").text == "ok\n"
