import html
from types import SimpleNamespace

import pytest

from evinet.fleet.queries import Queries
from evinet.site.folder import Site
from tests.support.reports import HOUR
from tests.support.web import MARKUP, get, serving, store_samples, upload, words


def submit(client, asset, do, **fields):
    return client.post(f"/register/north/{asset}", data={"do": do, "by": "kim", **fields})


def test_an_asset_is_added_changed_retired_and_brought_back_with_a_log(client):
    added = client.post("/register/add", data={"name": MARKUP, "year": "1987", "sealed": "", "by": "kim"})
    key = added.headers["location"].rpartition("/")[2]
    assert submit(client, key, "record", fluid="natural_ester", sealed="true").status_code == 303
    assert submit(client, key, "event", kind="degassing", time="2026-03-31", text="vacuum").status_code == 303
    for path in ("/", "/register", f"/register/north/{key}", f"/assets/north/{key}"):
        assert MARKUP in words(client, path)
        assert "<img src=x" not in client.get(path).text
    submit(client, key, "retire", reason="scrapped")
    assert MARKUP not in words(client, "/") + words(client, "/register")
    assert MARKUP in words(client, "/register?show=retired")
    submit(client, key, "reinstate")
    record, log = get(client, f"register/north/{key}"), get(client, f"register/north/{key}/log")
    assert [record[name] for name in ("fluid", "sealed", "year", "retired")] == [
        "natural_ester",
        True,
        1987,
        False,
    ]
    assert [line["text"][:6] for line in log] == ["vacuum", "Added.", "Fluid:", "Retire", "Back i"]
    assert ({line["by"] for line in log}, log[0]["time"]) == ({"kim"}, "2026-03-31T00:00:00Z")


def test_a_limit_changes_the_condition_under_any_name_of_its_channel(client):
    for limits, condition in (
        ({"Hydrogen": {"watch": 1, "investigate": 2}}, "investigate"),
        ({"H2": {}}, "normal"),
    ):
        client.patch("/api/v1/register/north/quiet", json={"limits": limits, "by": "kim"}).raise_for_status()
        assert get(client, "assets/north/quiet")["condition"] == condition


def test_a_refused_form_says_why_keeps_what_was_typed_and_changes_nothing(client):
    before = get(client, "register")
    for do, fields, said, kept in (
        ("record", {"substation": "Hill", "year": "87"}, "between 1880 and now", "Hill"),
        ("record", {"year": "old"}, "“year” cannot be old: give a whole number", "old"),
        ("record", {"name": "ARCING"}, "in the register already", "ARCING"),
        ("record", {"substation": "Hill", "by": " "}, "give your name", "Hill"),
        ("limits", {"watch.h2": "500", "act.h2": "100"}, "must rise from watch to act", "500"),
        ("mute", {"until": "2020-01-01T08:00", "reason": "work"}, "ends in the future", "work"),
        ("retire", {"reason": "scrapped"}, "quiet-a still watches", "scrapped"),
        ("merge", {"into": "nothing"}, "no asset named", "nothing"),
    ):
        response = submit(client, "quiet", do, **fields)
        assert (response.status_code, said in html.unescape(response.text)) == (422, True), said
        assert f'value="{kept}"' in response.text
    assert get(client, "register") == before


def test_a_mute_is_plain_on_every_page_until_it_ends(rig, client, alarm):
    paths = ("/", "/alarms", f"/alarms/{alarm['id']}", "/nodes", "/register", "/assets/north/arcing", "/api")
    mute = {"until": rig.now + HOUR, "reason": "bushing change", "by": "kim"}
    for end in ("by hand", "by itself"):
        client.post("/api/v1/register/north/arcing/mute", json=mute).raise_for_status()
        assert [path for path in paths if "kim: bushing change" not in words(client, path)] == []
        assert "Muted until" in words(client, "/", "asset-north/arcing")
        assert "bushing change" in client.get("/api/v1/triage.csv").text
        if end == "by hand":
            submit(client, "arcing", "unmute")
        else:
            rig.now += HOUR
        assert [path for path in paths if "bushing change" in words(client, path)] == []


def test_a_merge_takes_effect_with_no_aggregator_and_the_old_address_leads_on(tmp_path):
    site = Site.open(tmp_path / "north")
    with site.open_store() as store, serving(queries := Queries(store), site.path) as client:
        rows = "T1,2020-01-20,8,3,2,3,0", "Tx1,2021-01-20,900,210,35,420,610"
        store_samples(SimpleNamespace(site=site, queries=queries), *rows)
        assert submit(client, "Tx1", "merge", into="t1").status_code == 303
        asset = get(client, "assets/north/T1")
        assert (asset["condition"], len(asset["samples"]), get(client, "assets")["total"]) == ("act", 2, 1)
        assert client.get("/assets/north/Tx1").headers["location"] == "/assets/north/T1"
        assert submit(client, "Tx1", "retire").status_code == 409


@pytest.mark.parametrize("path", ["/register/import", "/api/v1/register/import"])
def test_a_table_of_assets_is_imported_whole_or_not_at_all(client, path):
    table = "Name,Year,H2 act\nquiet,1990,\n" + "".join(f"{'unit ' * 15}{n},2001,900\n" for n in range(900))
    assert upload(client, b"", path=path, by="kim").status_code == 422
    assert upload(client, b"Name,H2 watch,H2 act\nT7,1,2\nT8,9,2\n", path=path, by="kim").status_code == 422
    assert get(client, "register")["total"] == 4
    assert upload(client, table.encode(), path=path, by="kim").status_code == 200
    records = {record["id"]: record for record in get(client, "register")["items"]}
    assert (len(records), records["quiet"]["year"], records["quiet"]["limits"]) == (904, 1990, {})


def test_a_read_only_login_changes_nothing_and_another_signs_its_changes(client):
    reader, kim = (
        client.dashboard.logins.add(name, read_only=name == "reader") for name in ("reader", "kim")
    )
    client.headers["Authorization"] = f"Bearer {reader}"
    before, tried = get(client, "register"), []
    for route, operations in client.get("/api/openapi.json").json()["paths"].items():
        for method in operations.keys() - {"get"} if "/register" in route else ():
            example = operations[method]["x-example"]
            body = {"json": example["json"]} if example.get("json") else {"files": {"file": b"Name\nT7\n"}}
            tried.append(client.request(method, example["path"].replace("T1", "new"), **body).status_code)
    tried += [
        submit(client, "new", "retire").status_code,
        client.post("/register/add", data={"name": "T7"}).status_code,
    ]
    assert (tried, get(client, "register")) == ([403] * 11, before)
    assert "Add an asset" not in words(client, "/register")
    client.headers["Authorization"] = f"Bearer {kim}"
    submit(client, "new", "event", kind="repair", by="somebody else")
    assert get(client, "register/north/new/log")[-1]["by"] == "kim"
