import pytest
from playwright.sync_api import expect

from tests.support.pages import DRAWN, PHONE, hurry
from tests.support.web import MARKUP, carry_on, flywheel_model, serving


@pytest.mark.parametrize("device", [{}, PHONE], ids=["desktop", "phone"])
def test_every_page_draws_and_fits(visit, client, alarm, device):
    url = client.dashboard.url
    page = visit(url, **device)
    expect(page.locator("#fleet .badge")).to_have_text(["Critical", "Unknown", "Unknown", "No alarm"])
    for path, figures in {
        "/": 0,
        "/assets/north/arcing": 10,
        "/assets/north/new": 0,
        "/alarms": 0,
        f"/alarms/{alarm['id']}": 0,
        "/nodes": 0,
        "/api": 0,
        "/diagnose": 0,
    }.items():
        page.goto(url + path)
        page.wait_for_function(DRAWN)
        assert page.locator(".js-plotly-plot").count() == figures, path
        assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"], path


def test_new_readings_are_drawn_without_undoing_a_zoom(rig, visit, client):
    page = visit(client.dashboard.url + "/assets/north/arcing")
    page.locator("#trend-0").scroll_into_view_if_needed()
    shown = "() => document.getElementById('trend-0')._fullLayout.xaxis.range"
    whole, box = page.evaluate(shown), page.locator("#trend-0 .nsewdrag").bounding_box()
    stamps = page.evaluate("document.getElementById('trend-0').data[0].x")
    assert whole[0] <= stamps[0] < stamps[-1] <= whole[1]
    page.mouse.move(box["x"] + 40, box["y"] + 60)
    page.mouse.down()
    page.mouse.move(box["x"] + 160, box["y"] + 62, steps=4)
    page.mouse.up()
    page.wait_for_function(f"(whole) => ({shown})()[0] !== whole[0]", arg=whole)
    zoomed, scrolled = page.evaluate(shown), page.evaluate("scrollY")
    carry_on(rig, 2)
    hurry(page)
    page.wait_for_function("() => document.getElementById('trend-0').data[0].x.length === 40")
    assert page.evaluate(shown) == zoomed
    assert page.evaluate("scrollY") == pytest.approx(scrolled, abs=50)
    page.locator("#trend-0 [data-title='Autoscale']").click()
    page.wait_for_function(f"(whole) => ({shown})()[1] > whole[1]", arg=whole)


def test_another_model_is_drawn_with_its_names_as_text(empty, visit):
    empty.restart(flywheel_model())
    empty.run(5, {empty.node("n1", "wheel", model=flywheel_model()): (9.0, 60.0)})
    with serving(empty.queries, empty.site.path) as client:
        page = visit(client.dashboard.url + "/assets/north/wheel")
        expect(page.locator("#trend-1 .gtitle")).to_have_text("<b>heat</b>")
        expect(page.locator("#beliefs .legendtext").filter(has_text="img")).to_have_text(MARKUP)
        assert (page.locator("#triangle").count(), page.evaluate("window.ran")) == (0, None)
