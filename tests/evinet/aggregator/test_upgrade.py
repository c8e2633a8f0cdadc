"""What release 0.1.0 stored opens whole."""

import json

import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from evinet.alarms.alarm import utc_text
from evinet.errors import EvinetError
from evinet.fleet.alarms import get_alarm
from evinet.fleet.nodes import list_nodes
from evinet.model import load_model
from evinet.site.backup import restore
from evinet.site.folder import Site
from evinet.store import schema
from evinet.store.database import Store
from evinet.store.outbox import Outbox
from evinet.web.logins import Logins
from tests.released import unpack
from tests.support.serving import Rig


@pytest.fixture(params=["sqlite", "postgresql", "backup into postgresql"])
def released(request, tmp_path):
    """A rig on the release's site, which has served nothing yet, and the folder of the release's files."""
    files, url, folder, expected = unpack(tmp_path), None, "site", "expected"
    if "postgresql" in request.param:
        url = request.getfixturevalue("postgres").new_database()
    if request.param == "postgresql":
        with psycopg.connect(url) as db:
            db.execute((files / "postgresql.sql").read_text())
        folder, expected = "postgresql-site", "postgresql-expected"
    elif request.param != "sqlite":
        restore(files / "backup.zip", files / (folder := "restored"), url)
    site = Site.open(files / folder, create=False)
    with site.open_store(url) as store:
        rig = Rig(site, store, model=site.default_model())
        rig.now = json.loads((files / "facts.json").read_text())["now"]
        rig.expected = lambda name: list(map(json.loads, (files / expected / f"{name}.jsonl").open()))
        yield rig, files


def part_of(found, expected):
    """`found`, cut down to the keys that `expected` has."""
    return [{key: one[key] for key in other} for one, other in zip(found, expected, strict=True)]


def test_readings_alarms_notices_and_nodes_are_as_the_release_exports_them(released):
    rig, _ = released
    with rig.store.reading() as db:
        assert compare_metadata(MigrationContext.configure(db), schema.metadata) == []

    def by_key(readings):
        return sorted(readings, key=lambda each: (each["node"], each["epoch"], each["number"]))

    readings, expected = by_key(rig.readings()), by_key(rig.expected("readings"))
    assert part_of(readings, expected) == expected

    alarms, expected = rig.alarms()[::-1], rig.expected("alarms")
    assert part_of(alarms, expected) == expected
    notes = {alarm["note"] for alarm in expected} - {""}
    assert notes
    assert notes <= {note["text"] for alarm in alarms for note in alarm["notes"]}

    notices = [notice | {"time": utc_text(notice["time"])} for notice in rig.notices()[::-1]]
    assert sorted(notices, key=str) == sorted(rig.expected("notices"), key=str)

    counts = ("name", "asset", "received", "missing", "boots", "free_heap", "model")
    nodes = [{key: getattr(node, key) for key in counts} for node in list_nodes(rig.queries)]
    assert nodes == [{key: node[key] for key in counts} for node in rig.expected("nodes")]
    assert Outbox(rig.store, "north", "webhook").count() + Outbox(rig.store, "north", "mqtt").count() == 21


def test_an_aggregator_carries_on_where_the_release_left_off(released):
    rig, files = released
    before = {alarm["id"]: alarm for alarm in rig.alarms(is_open=True) if alarm["subject"] == "asset"}
    stored = len(rig.readings())
    rig.aggregator.tick()

    assert len(rig.readings()) == stored + 18  # those that the release kept raw under the other model
    assert {notice["kind"] for notice in rig.notices()} == {"recovered"}
    pump = load_model(files / "pump.json")
    assert {asset: rig.site.asset_model(asset).id for asset in ("T1", "T2", "P1")} == {
        "T1": load_model().id,
        "T2": load_model().id,
        "P1": pump.id,
    }
    assert rig.queries.asset("north", "P1").model.id == pump.id
    assert rig.state("T1").condition == "act"
    for alarm_id, alarm in before.items():
        now = get_alarm(rig.queries, alarm_id)
        assert (now["cleared"], now["notes"]) == (None, alarm["notes"])
        assert "acknowledged" in [event["change"] for event in now["events"]]


def test_keys_and_logins_still_work(tmp_path):
    files = unpack(tmp_path)
    site, facts = Site.open(files / "site"), json.loads((files / "facts.json").read_text())
    assert site.clients()["scada"].password == json.loads((files / "scada.json").read_text())["password"]
    assert Logins(site.path).with_password(facts["passwords"]["wall"]).read_only
    assert [node.name for node in site.nodes() if node.revoked] == ["n3"]


def test_a_site_is_not_upgraded_under_the_release_while_that_serves_it(tmp_path):
    site = Site.open(unpack(tmp_path) / "site")
    with Store(site.path / "readings.db") as store_of_the_release:
        store_of_the_release.writer("north")
        with pytest.raises(EvinetError, match="an older evinet serves site north; stop it first"):
            site.open_store()
    site.open_store().close()
