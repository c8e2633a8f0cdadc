import pytest

from evinet.site.folder import Site
from tests.support.browser import chromium
from tests.support.pages import DRAWN
from tests.support.serving import Rig
from tests.support.web import populate, serving


@pytest.fixture
def empty(tmp_path):
    site = Site.open(tmp_path / "north")
    with site.open_store() as store:
        yield Rig(site, store)


@pytest.fixture
def rig(empty):
    return populate(empty)


@pytest.fixture
def client(rig):
    with serving(rig.queries, rig.site.path) as client:
        yield client


@pytest.fixture
def alarm(rig):
    (found,) = [alarm for alarm in rig.alarms(is_open=True) if alarm["subject"] == "asset"]
    return found


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """Open a page. A script that fails, or a request to another host, fails the test."""
    contexts, faults = [], []

    def visit(url, **device):
        contexts.append(browser.new_context(**device))
        page = contexts[-1].new_page()
        page.set_default_timeout(60_000)
        page.on("pageerror", faults.append)
        page.on("request", lambda r: r.url.startswith(("http://127.0.0.1:", "data:")) or faults.append(r.url))
        page.on("console", lambda m: "Content Security Policy" in m.text and faults.append(m.text))
        page.goto(url)
        page.wait_for_function(DRAWN)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert not faults
