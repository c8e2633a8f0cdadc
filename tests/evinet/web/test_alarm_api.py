import json
from concurrent.futures import ThreadPoolExecutor

from sqlalchemy import update

from evinet.store import schema
from tests.support.reports import ARCING, HEALTHY
from tests.support.web import MARKUP, WORSE, carry_on, get


def post(client, alarm, action, **body):
    return client.post(f"/api/v1/alarms/{alarm['id']}/{action}", json=body)


def thread(client, alarm):
    return [(note["by"], note["text"]) for note in get(client, f"alarms/{alarm['id']}")["notes"]]


def test_an_acknowledgement_reaches_the_aggregator_and_is_never_replaced(rig, client, alarm):
    seen = get(client, f"alarms/{alarm['id']}")["updated"]
    assert post(client, alarm, "acknowledge", by="kim", note=MARKUP, seen=seen).json()["note"] == MARKUP
    refused = post(client, alarm, "acknowledge", by="lee", note="mine")
    assert (refused.status_code, "by kim; your note is kept" in refused.text) == (409, True)
    assert post(client, alarm, "acknowledge", by="kim", note=MARKUP).status_code == 200
    carry_on(rig, 1)
    assert get(client, f"alarms/{alarm['id']}")["events"][-1]["change"] == "acknowledged"
    assert thread(client, alarm) == [("kim", MARKUP), ("lee", "mine")]


def test_of_several_at_once_one_acknowledges_and_every_note_is_kept(client, alarm):
    names = ["ann", "bo", "cy", "di"]
    with ThreadPoolExecutor(len(names)) as pool:
        answers = list(pool.map(lambda name: post(client, alarm, "acknowledge", by=name, note=name), names))
    (first,) = [name for name, answer in zip(names, answers, strict=True) if answer.status_code == 200]
    assert get(client, f"alarms/{alarm['id']}")["acknowledged_by"] == first
    assert sorted(thread(client, alarm)) == [(name, name) for name in names]


def test_an_alarm_that_got_worse_is_not_acknowledged_unseen(rig, client, alarm):
    carry_on(rig, 6, WORSE)
    for as_seen in ({"seen": alarm["updated"]}, {"escalations": alarm["escalations"]}):
        assert post(client, alarm, "acknowledge", note="looked", **as_seen).status_code == 409
    worse = get(client, f"alarms/{alarm['id']}")
    assert (worse["acknowledged"], thread(client, alarm)) == (None, [("", "looked")])
    assert post(client, alarm, "acknowledge", seen=worse["updated"]).status_code == 200


def test_an_escalation_is_told_above_the_earlier_notes(rig, client, alarm):
    post(client, alarm, "acknowledge", by="kim", note="sample ordered")
    carry_on(rig, 6, WORSE)
    worse = get(client, f"alarms/{alarm['id']}")
    assert (worse["acknowledged"], worse["escalations"] > alarm["escalations"]) == (None, True)
    for path in ("/alarms", f"/alarms/{alarm['id']}"):
        page = client.get(path).text
        assert page.index("Got worse 20") < page.index(worse["worsening"][:20]) < page.index("sample ordered")


def test_a_cleared_alarm_takes_notes_and_the_export_holds_them(rig, client, run_evinet):
    (silent,) = [alarm for alarm in rig.alarms() if alarm["node"] == "silent-a"]
    with rig.editing() as register:
        rig.site.revoke("silent-a")
        register.touch("silent")
    carry_on(rig, 1)
    assert "has cleared" in post(client, silent, "acknowledge", by="kim", note="fuse").text
    assert post(client, silent, "notes", by="lee", text="replaced").status_code == 200
    assert post(client, silent, "notes", text=" ").status_code == 422
    assert post(client, {"id": "none"}, "notes", text="x").status_code == 404
    assert thread(client, silent) == [("kim", "fuse"), ("lee", "replaced")]
    assert "replaced" in client.get("/alarms?show=cleared").text
    exported = run_evinet("export", "alarms", "--site", rig.site.path).stdout
    assert ("fuse" in exported, "replaced" in exported) == (True, True)


def test_a_card_names_the_asset_what_to_do_and_a_mute(rig, client, alarm):
    with rig.editing() as register:
        register.change("arcing", {"name": "Harbour T1"})
        register.mute("arcing", (rig.now + 86400) * 1000, "oil work")
    card = client.get(f"/alarms/{alarm['id']}").text.partition("<article")[2].partition("</article")[0]
    for text in ("Harbour T1", "Muted until", alarm["summary"], alarm["action"][:25]):
        assert text in card
    assert "Made up" not in card


def test_an_alarm_from_a_demo_sensor_says_so(rig, client):
    demo = rig.node("demo-a", "demo", made_up=True)
    rig.run(30, {demo: HEALTHY})
    rig.run(8, {demo: ARCING})
    (alarm,) = get(client, "alarms", site="north", asset="demo")["items"]
    assert alarm["made_up"]
    assert "Made up" in client.get(f"/alarms/{alarm['id']}").text


def test_an_alarm_as_the_first_release_stored_it_is_shown(rig, client, alarm):
    later = ("condition", "probability", "gases", "worsened", "worsening", "action", "summary", "made_up")
    old = {key: value for key, value in alarm.items() if key not in (*later, "notes", "escalations")}
    with rig.store.writing() as db:
        db.execute(
            update(schema.alarms).where(schema.alarms.c.id == alarm["id"]).values(json=json.dumps(old))
        )
    assert get(client, f"alarms/{alarm['id']}")["summary"] == alarm["reasons"][-1]
    assert client.get(f"/alarms/{alarm['id']}").status_code == 200
