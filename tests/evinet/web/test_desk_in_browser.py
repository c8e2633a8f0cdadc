import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from evinet.fleet.alarms import acknowledge, get_alarm
from evinet.web.server import Dashboard
from evinet.web.uploads import MAX_UPLOAD_BYTES
from tests.support.pages import DRAWN, PHONE, hurry
from tests.support.reports import ARCING, HOT
from tests.support.web import LAB_FILE, MARKUP, WORSE, carry_on


def send_file(page, data, name="lab.csv", button="Diagnose"):
    page.set_input_files("input[type=file]", {"name": name, "mimeType": "text/csv", "buffer": data})
    page.get_by_role("button", name=button).click()


def test_updates_come_by_themselves_and_spare_what_is_being_typed(rig, visit, client):
    page = visit(client.dashboard.url + "/alarms")
    card = page.locator(".alarm", has_text="silent-a")
    card.get_by_label("Your name").fill("kim")
    card.get_by_label("Note").press_sequentially("oil sampled")
    page.keyboard.press("Home")
    carry_on(rig, 6, quiet=HOT)
    hurry(page)
    expect(page.locator(".alarm", has_text="quiet").first).to_be_visible()
    page.keyboard.type(MARKUP)
    card.get_by_role("button", name="Acknowledge").click()
    expect(card.locator(".note")).to_have_text(MARKUP + "oil sampled")
    expect(card).to_contain_text("Acknowledged by kim")
    assert page.evaluate("window.ran") is None


def test_a_note_outlasts_an_escalation_and_a_colleague(rig, visit, client, alarm):
    page = visit(client.dashboard.url + "/alarms")
    card = page.locator(f"#alarm-{alarm['id']}")
    button = card.get_by_role("button", name="Acknowledge")
    card.get_by_label("Note").fill("before it got worse")
    carry_on(rig, 6, WORSE)
    hurry(page)
    expect(card.locator(".worse")).to_contain_text(get_alarm(rig.queries, alarm["id"])["worsening"])
    button.click()
    expect(page.locator("#announcement")).to_contain_text("got worse")
    expect(card.locator(".note")).to_have_text(["before it got worse"])
    card.get_by_label("Note").fill("mine")
    acknowledge(rig.queries, alarm["id"], "lee", "first")
    button.click()
    expect(page.locator("#announcement")).to_contain_text("by lee; your note is kept")
    expect(card.locator(".note")).to_have_text(["before it got worse", "first", "mine"])
    expect(card.get_by_label("Note")).to_have_value("")


def test_a_draft_can_be_saved_after_its_alarm_has_cleared(rig, visit, client):
    page = visit(client.dashboard.url + "/alarms", **PHONE)
    card = page.locator(".alarm", has_text="silent-a")
    card.get_by_label("Note").fill("board taken away")
    rig.site.revoke("silent-a")
    carry_on(rig, 1)
    hurry(page)
    expect(card.locator("output")).to_contain_text("not saved yet")
    card.get_by_role("button", name="Acknowledge").click()
    expect(card).to_have_count(0)
    page.locator("#announcement a").click()
    expect(page.locator(".note")).to_have_text(["board taken away"])
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_slow_double_click_acknowledges_one_alarm(rig, visit, client):
    carry_on(rig, 6, quiet=ARCING)
    page = visit(client.dashboard.url + "/alarms")
    first = page.locator(".alarm").first.get_attribute("id")
    page.get_by_role("button", name="Acknowledge").first.click()
    expect(page.locator(f"#{first}")).to_contain_text("Acknowledged")
    assert page.locator(".alarm").first.get_attribute("id") == first
    # Even if another alarm's button has come under the pointer, the second click is not for it.
    page.get_by_role("button", name="Acknowledge").first.hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    page.reload()
    assert [f"alarm-{alarm['id']}" for alarm in rig.alarms() if alarm["acknowledged"]] == [first]


def test_after_going_back_a_draft_is_on_its_own_alarm(rig, visit, client):
    page = visit(client.dashboard.url + "/alarms")
    page.locator(".alarm", has_text="silent-a").get_by_label("Note").fill("check the fuse")
    page.get_by_role("link", name="Nodes").click()
    carry_on(rig, 6, quiet=ARCING)
    page.go_back()
    hurry(page)
    expect(page.locator(".alarm", has_text="quiet").first).to_be_visible()
    expect(page.locator(".alarm", has_text="silent-a").get_by_label("Note")).to_have_value("check the fuse")
    assert "".join(field.input_value() for field in page.get_by_label("Note").all()) == "check the fuse"


def test_a_lost_server_is_plain_and_so_is_its_return(rig, visit):
    with Dashboard(rig.queries, rig.site.path, "127.0.0.1:0") as dashboard:
        page = visit(dashboard.url)
        expect(page.locator("#pulse")).to_have_text("Live")
    hurry(page)
    expect(page.locator("#lost")).to_contain_text("Not live. The server does not answer.")
    assert page.title().startswith("Not live")
    with Dashboard(rig.queries, rig.site.path, f"127.0.0.1:{dashboard.port}"):
        expect(page.locator("#lost")).to_be_hidden()


def test_logging_in_leads_to_the_page_that_was_asked_for(visit, client):
    password = client.dashboard.logins.add("kim")
    page = visit(client.dashboard.url + "/nodes?search=silent")
    page.get_by_label("Name").fill("kim")
    page.get_by_label("Password").fill(password)
    page.keyboard.press("Enter")
    expect(page.locator("#nodes tbody th")).to_have_text(["silent-a"])
    page.get_by_role("button", name="Log out").click()
    expect(page.locator("h1")).to_have_text("Log in")


def test_a_file_is_diagnosed_saved_or_refused(visit, client):
    page = visit(client.dashboard.url + "/diagnose")
    send_file(page, LAB_FILE.replace(b"\nA,", b"\n<img src=x onerror=ran=1>,"))
    expect(page.locator("#report > :first-child")).to_contain_text("<img src=x onerror=ran=1>")
    page.wait_for_function(DRAWN)
    expect(page.locator("#report .gtitle").first).to_contain_text("Duval")
    assert page.evaluate("window.ran") is None
    with page.expect_download() as download:
        page.get_by_role("link", name="Save as CSV").click()
    assert ",D2," in download.value.path().read_text().splitlines()[2]
    send_file(page, b"1" * (MAX_UPLOAD_BYTES + 1))
    assert "5 MB" in page.evaluate("document.querySelector('input[type=file]').validationMessage")
    send_file(page, b"")
    expect(page.locator("#reading .problem")).to_contain_text("is empty")
    page.go_back()
    expect(page.locator("#triage")).to_contain_text("Act")


def test_a_choice_made_before_the_script_came_is_kept(rig, visit, client):
    page, held = visit(client.dashboard.url + "/import"), []
    page.wait_for_load_state()
    page.route("**/uploads.js*", lambda route: held.append(route))
    send_file(page, LAB_FILE.replace(b"C2H2", b"Gas five"), button="Preview")
    page.get_by_label("Gas five").select_option(label="C2H2")
    while not held:
        page.wait_for_timeout(10)
    held[0].continue_()
    expect(page.locator("#preview")).to_have_attribute("inert", "")
    expect(page.get_by_label("Gas five").locator(":checked")).to_have_text("C2H2")


def test_a_file_is_settled_stored_and_undone_and_a_sample_is_typed_in(rig, visit, client):
    page = visit(client.dashboard.url + "/import")
    send_file(page, LAB_FILE.replace(b"C2H2", b"Gas five"), button="Preview")
    page.get_by_label("Gas five").select_option(label="C2H2")
    expect(page.locator("#preview")).to_have_attribute("inert", "")
    page.get_by_role("button", name="Read it again").click()
    expect(page.locator("#reading .problem")).to_have_count(0)
    page.get_by_role("button", name="Store").click()
    expect(page.locator("#triage")).to_contain_text("610")
    page.get_by_text("Undo…").click()
    page.get_by_role("button", name="Undo import 1").click()
    expect(page.locator("#imports")).to_contain_text("Undone")
    sample = page.locator("#sample")
    sample.get_by_label("Asset", exact=True).fill("Quite")
    sample.get_by_label("C2H2").fill("75,5")
    sample.get_by_role("button").click()
    expect(sample).to_contain_text("no asset named")
    sample.get_by_label("Asset", exact=True).fill("Quiet")
    sample.get_by_role("button").click()
    expect(page.locator("#stored")).to_contain_text("import 2")
    assert [each["readings"]["c2h2"] for each in rig.readings() if each["kind"] == "laboratory"] == [75.5]


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1"])
def test_another_site_can_link_to_a_page_and_do_nothing_else(rig, browser, client, alarm, tmp_path, host):
    url = client.dashboard.url
    (tmp_path / "other").mkdir()
    (tmp_path / "other" / "index.html").write_text(
        f'<iframe src="{url}/"></iframe><a href="{url}/">Fleet</a>'
    )
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "other")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as other, browser.new_context() as context:
        threading.Thread(target=other.serve_forever, args=[0.02], daemon=True).start()
        page = context.new_page()
        page.goto(f"http://{host}:{other.server_port}/")
        other.shutdown()
        fetch = "([url, options]) => fetch(url, options).then((answer) => answer.text(), () => '')"
        assert page.evaluate(fetch, [f"{url}/api/v1/assets", {}]) == ""
        for options in ({"mode": "no-cors"}, {"headers": {"Content-Type": "application/json"}}):
            post = {"method": "POST", "body": "{}", **options}
            page.evaluate(fetch, [f"{url}/api/v1/alarms/{alarm['id']}/acknowledge", post])
        assert not any(alarm["acknowledged"] for alarm in rig.alarms())
        assert "arcing" not in page.frames[1].content()
        page.get_by_text("Fleet").click()
        expect(page.locator("#fleet")).to_contain_text("arcing")
