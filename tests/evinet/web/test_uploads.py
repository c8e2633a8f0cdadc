import html
import io
import json
import re
import zipfile
from pathlib import Path

import pytest

from evinet.assets import Asset
from evinet.web import held_files
from evinet.web.held_files import HeldFiles, Sender
from evinet.web.uploads import MAX_UPLOAD_BYTES, MAX_UPLOAD_ROWS, SentFile
from tests.support.web import LAB_FILE, get, serving, upload

INPUTS = Path(__file__).parents[2] / "inputs"


@pytest.fixture
def client(empty):
    with serving(empty.queries, empty.site.path) as client:
        client.follow_redirects = True
        yield client


def send(client, name, path="/diagnose"):
    return upload(client, (INPUTS / name).read_bytes(), name, path)


def choose(client, page, label):
    return client.get(html.unescape(re.search(rf'href="([^"]*)">{label}', page.text)[1]))


def conditions(rig):
    return {state.entry.asset.display_name: state.summary.condition for state in rig.queries.states()}


def test_an_upload_gives_what_the_command_gives(client, run_evinet, tmp_path):
    (tmp_path / "lab.csv").write_bytes(LAB_FILE)
    printed = run_evinet("diagnose", tmp_path / "lab.csv", "--format", "json").stdout.splitlines()
    rows = upload(client, LAB_FILE).json()["rows"]
    assert rows == [{"sample": None} | json.loads(line) for line in printed]


def test_the_form_settles_what_a_file_leaves_open(client):
    data = b"Gas one;CH4\n1,234;5\n"
    assert upload(client, data, columns="h2=Gas one").status_code == 422
    for mark, h2 in ((",", 1.234), (".", 1234)):
        found = upload(client, data, columns="h2=Gas one", decimal=mark).json()
        assert found["rows"][0]["readings"]["h2"] == pytest.approx(h2)


@pytest.mark.parametrize("path", ["/api/v1/diagnose", "/diagnose"])
def test_uploads_have_limits_and_bad_ones_name_the_cause(client, path):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/worksheets/sheet1.xml", bytes(11 * MAX_UPLOAD_BYTES))
    for data, status, cause in (
        (b"", 422, "empty"),
        (b"PK\x03\x04 cut short", 422, "lab.csv"),
        (b"1" * (MAX_UPLOAD_BYTES + 1), 413, "5 MB"),
        (b"1" * (2 * MAX_UPLOAD_BYTES), 413, "5 MB"),
        (packed.getvalue(), 413, "unpacks"),
        (b"H2\n" + b"1\n" * (MAX_UPLOAD_ROWS + 1), 413, "rows"),
    ):
        response = upload(client, data, path=path)
        assert (response.status_code, cause in response.text) == (status, True), cause
    assert upload(client, LAB_FILE, path=path).status_code == 200


@pytest.mark.parametrize(
    ("name", "path", "choice"),
    [("ambiguous-dates.csv", "/import", "Day first"), ("unknown-heading.csv", "/diagnose", "Take C2H2 from")],
)
def test_a_doubt_comes_first_in_the_pages_own_words_and_a_link_settles_it(client, name, path, choice):
    asking = send(client, name, path)
    assert "doubt problem" in asking.text
    assert not re.search(r" --[a-z]", asking.text + send(client, name, "/api/v1/imports").text)
    settled = choose(client, asking, choice)
    assert (settled.status_code, "doubt problem" in settled.text) == (200, False)
    assert "doubt problem" in send(client, name, path).text


def test_columns_can_be_swapped_left_out_and_taken_again(client):
    address = upload(client, LAB_FILE, path="/diagnose").url.path

    def last_row(**answers):
        rows = client.get(f"{address}/diagnoses.csv", params=answers).text.splitlines()
        return rows[-1]

    assert ",D2," in last_row()
    assert ",D2," not in last_row(take=["c2h2=C2H6", "c2h6=C2H2"])
    assert last_row(column=["c2h2=C2H6"], take=["c2h6=C2H6", "c2h2=C2H2", "c2h2="]) == last_row()
    assert last_row(column=["c2h2=C2H2"], take=["c2h2="]) != last_row()


def test_a_file_is_in_hand_for_its_sender_alone(client):
    address = upload(client, LAB_FILE, path="/diagnose").url
    assert client.get(address).status_code == 200
    token = client.dashboard.logins.add("lee")
    assert client.get(address, headers={"Authorization": f"Bearer {token}"}).status_code == 404


def test_held_files_are_bounded_in_time_number_and_size():
    now = [0.0]
    held, kim, small = HeldFiles(lambda: now[0]), Sender("kim", "desk"), SentFile(b"1", "a.csv")
    first, *others = [held.hold(kim, small) for _ in range(held_files.MAX_FILES_A_SENDER + 1)]
    assert (held.get(kim, first), held.get(Sender("kim", "phone"), others[0])) == (None, None)
    now[0] += held_files.HOLD_S - 1
    assert held.get(kim, others[0]) == small
    now[0] += 2
    assert (held.get(kim, others[0]), held.get(kim, others[1])) == (small, None)
    large, senders = SentFile(bytes(MAX_UPLOAD_BYTES), "b.csv"), [Sender("", str(n)) for n in range(12)]
    keys = [held.hold(sender, large) for sender in senders]
    kept = [file for file in map(held.get, senders, keys) if file]
    assert sum(len(file.data) for file in kept) == held_files.MAX_HELD_BYTES


def test_the_api_previews_stores_lists_and_undoes(empty, client):
    previewed = upload(client, LAB_FILE, path="/api/v1/imports", preview="true").json()
    assert (previewed["added"], previewed["new_assets"], conditions(empty)) == (2, ["A"], {})
    assert upload(client, LAB_FILE, path="/api/v1/imports", by="kim").json()["number"] == 1
    assert conditions(empty) == {"A": "act"}
    assert upload(client, LAB_FILE, path="/api/v1/imports").json()["known"] == 2
    assert [(each["file"], each["by"]) for each in get(client, "imports")["items"]] == [("lab.csv", "kim")]
    assert client.post("/api/v1/imports/2/undo", json={}).status_code == 404
    assert client.post("/api/v1/imports/1/undo", json={"by": "lee"}).json()["undone_by"] == "lee"
    assert conditions(empty) == {}


def test_a_typed_sample_is_checked_and_stored(empty, client):
    sample = {"asset": "T 9", "date": "2026-12-01", "readings": {"h2": 1.234, "CH4": 3, "c2h2": "<1"}}
    for change, cause in (
        ({}, "no asset named"),
        ({"new_asset": True, "date": "2062-12-01"}, "future"),
        ({"new_asset": True, "readings": {"h2": "much"}}, "much"),
        ({"new_asset": True, "readings": {}}, "at least one"),
    ):
        assert cause in client.post("/api/v1/samples", json=sample | change).json()["detail"]
    assert client.post("/api/v1/samples", json=sample | {"new_asset": True, "sample": "L1"}).json()["added"]
    assert empty.readings()[0]["readings"] == {"h2": 1.234, "ch4": 3, "c2h6": None, "c2h4": None, "c2h2": 0}
    corrected = sample | {"asset": "t9", "sample": "L1", "readings": {"h2": 12}}
    assert client.post("/api/v1/samples", json=corrected).json()["replaced"] == 1


def test_a_read_only_login_may_look_and_not_store(empty, client):
    upload(client, LAB_FILE.replace(b"\nA,", b"\nB,"), path="/api/v1/imports")
    client.headers["Authorization"] = f"Bearer {client.dashboard.logins.add('wall', read_only=True)}"
    preview = upload(client, LAB_FILE, path="/import")
    assert "may only read" in preview.text
    refused = [
        client.post(preview.url),
        client.post("/import/undo", data={"number": 1}),
        client.post("/import/sample", data={"asset": "B", "channel": "h2", "value": "5"}),
        upload(client, LAB_FILE, path="/api/v1/imports"),
        client.post("/api/v1/imports/1/undo", json={}),
        client.post("/api/v1/samples", json={"asset": "B", "readings": {"h2": 5}}),
    ]
    assert ({answer.status_code for answer in refused}, len(empty.readings())) == ({403}, 2)


def test_a_typed_name_that_two_assets_have_comes_back_with_its_values(empty, client):
    with empty.editing() as register:
        for substation in ("Quay", "Mill"):
            register.add(Asset(substation, "T1", substation=substation))
    page = client.post("/import/sample", data={"asset": "T1", "channel": "h2", "value": "41.5"}).text
    assert ("could be any of" in page, 'value="41.5"' in page, empty.readings()) == (True, True, [])
