import pytest

from evinet.site.folder import Site
from tests.support.servers import Postgres
from tests.support.serving import Rig


@pytest.fixture(scope="session")
def cluster():
    with Postgres() as server:
        yield server


@pytest.fixture
def postgres(cluster):
    yield cluster
    cluster.drop_databases()  # deleting their files is far quicker before they have reached the disk


@pytest.fixture
def site(tmp_path):
    return Site.open(tmp_path / "north")


@pytest.fixture
def rig(site):
    """An aggregator on SQLite and a clock of the test's own."""
    with site.open_store() as store:
        yield Rig(site, store)


@pytest.fixture(params=["sqlite", "postgresql"])
def any_rig(request, site):
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else None
    with site.open_store(url) as store:
        yield Rig(site, store)
