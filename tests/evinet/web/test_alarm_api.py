from tests.support.web import MARKUP, WORSE, carry_on, get


def test_an_acknowledgement_reaches_the_aggregator_and_is_never_replaced(rig, client, alarm):
    path, given = f"/api/v1/alarms/{alarm['id']}/acknowledge", {"by": "kim", "note": MARKUP}
    seen = get(client, f"alarms/{alarm['id']}")["updated"]
    assert client.post(path, json=given | {"seen": seen}).json()["note"] == MARKUP
    assert client.post(path, json=given).status_code == 200
    assert client.post(path, json={"by": "lee", "note": "mine"}).status_code == 409
    carry_on(rig, 1)
    assert get(client, f"alarms/{alarm['id']}")["events"][-1]["change"] == "acknowledged"


def test_an_alarm_that_got_worse_is_not_acknowledged_unseen(rig, client, alarm):
    carry_on(rig, 6, WORSE)
    response = client.post(f"/api/v1/alarms/{alarm['id']}/acknowledge", json={"seen": alarm["updated"]})
    assert (response.status_code, get(client, f"alarms/{alarm['id']}")["acknowledged"]) == (409, None)
