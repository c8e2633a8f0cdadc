"""Driving the dashboard's pages in a browser."""

from playwright.sync_api import expect

expect.set_options(timeout=60_000)
PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}
DRAWN = """() => [...document.querySelectorAll('.figure')].every((place) => place.drawn)
    && !document.querySelector('#trends:not([data-drawn])')"""


def hurry(page):
    """Have the page refresh now, as it does when the network comes back."""
    page.evaluate("dispatchEvent(new Event('online'))")
