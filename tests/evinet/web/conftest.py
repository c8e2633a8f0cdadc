import pytest

from evinet.site.folder import Site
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
