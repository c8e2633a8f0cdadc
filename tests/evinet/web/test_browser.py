from playwright.sync_api import expect

from evinet.web.wording import stamp
from tests.support.pages import DRAWN, PHONE, hurry
from tests.support.reports import ARCING
from tests.support.web import MARKUP, carry_on, flywheel_model, get, serving

OVERFLOWING = """() => [...document.querySelectorAll('main :is(td, th, h1, li, input, select, .figure)')]
    .filter((each) => !each.closest('.scroll') && each.checkVisibility())
    .filter((each) => each.getBoundingClientRect().right > document.documentElement.clientWidth + 1
        || each.matches('td, th') && each.scrollWidth > each.clientWidth + 1)
    .map((each) => each.outerHTML.slice(0, 100))"""
RANGES = "() => [...document.querySelectorAll('#trends .figure')].map((place) => place.layout.xaxis.range)"


def test_long_names_and_twelve_nodes_are_readable_at_a_desk_on_a_phone_and_in_print(empty, visit):
    stem = "Harbourside_primary_substation_transformer_bay"
    empty.run(4, {empty.node(f"{stem}{number:02}", "T1"): ARCING for number in range(12)})
    with empty.editing() as register:
        register.change("T1", {"name": f"{stem}_T1A", "substation": f"{stem}N"})
    with serving(empty.queries, empty.site.path) as client:
        page = visit(client.dashboard.url)
        for path in ("/", "/nodes", "/register", "/register/north/T1", "/api", "/assets/north/T1"):
            page.set_viewport_size(PHONE["viewport"])
            page.goto(client.dashboard.url + path)
            page.wait_for_function(DRAWN)
            assert page.evaluate(OVERFLOWING) == [], path
            for media, width in (("screen", 1280), ("print", 700), ("screen", 360)):
                page.emulate_media(media=media)
                page.set_viewport_size({"width": width, "height": 800})
                page.wait_for_function(f"() => !({OVERFLOWING})().length")
        assert page.locator("#trend-h2 .nsewdrag").bounding_box()["height"] > 120
        expect(page.locator("#figures-key li").last).to_have_text(f"{stem}11")


def test_one_zoom_moves_every_chart_and_outlasts_new_readings(rig, visit, client):
    page = visit(client.dashboard.url + "/assets/north/arcing")
    page.locator("#trend-h2").scroll_into_view_if_needed()
    whole, box = page.evaluate(RANGES)[0], page.locator("#trend-h2 .nsewdrag").bounding_box()
    page.mouse.move(box["x"] + 40, box["y"] + 60)
    page.mouse.down()
    page.mouse.move(box["x"] + 160, box["y"] + 62, steps=4)
    page.mouse.up()
    page.wait_for_selector("#trends[data-drawn*=start]")
    zoomed, *others = page.evaluate(RANGES)
    assert whole[0] < zoomed[0] < zoomed[1] < whole[1]
    assert others == [zoomed] * 7
    carry_on(rig, 2)
    hurry(page)
    expect(page.locator("#verdict")).to_contain_text(stamp(rig.now))
    assert page.evaluate(RANGES)[0] == zoomed
    page.get_by_role("button", name="Zoom out").click()
    page.wait_for_function(f"(whole) => ({RANGES})().every((range) => range[1] > whole[1])", arg=whole)


def test_the_forms_change_only_what_was_typed(rig, visit, client):
    page = visit(client.dashboard.url + "/register/north/quiet")
    page.locator("#record").get_by_label("Year made").fill("1987")
    page.locator("#record").get_by_label("Your name").fill("Kim Ødegård")
    with rig.editing("lee") as register:
        register.change("quiet", {"substation": "Harbour"})
    page.get_by_role("button", name="Save the record").click()
    expect(page.locator("#log")).to_contain_text("Year: 1987")
    page.get_by_label("Moisture act").fill("30")
    page.get_by_role("button", name="Save the limits").click()
    expect(page.locator("#log tr", has_text="Moisture")).to_contain_text("Kim Ødegård")
    record = get(client, "register/north/quiet")
    assert (record["substation"], record["year"], list(record["limits"])) == ("Harbour", 1987, ["moisture"])


def test_another_model_is_drawn_with_its_names_as_text(empty, visit):
    empty.restart(flywheel_model())
    empty.run(5, {empty.node("n1", "wheel", model=flywheel_model()): (9.0, 60.0)})
    with serving(empty.queries, empty.site.path) as client:
        page = visit(client.dashboard.url + "/assets/north/wheel")
        expect(page.locator("[id^='trend-<b>'] .gtitle")).to_have_text("<b>heat</b>")
        expect(page.locator("#beliefs .legendtext").filter(has_text="img")).to_have_text(MARKUP)
        assert (page.locator("#triangle").count(), page.evaluate("window.ran")) == (0, None)
