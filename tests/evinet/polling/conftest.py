import pytest

from evinet.site.folder import Site


@pytest.fixture
def site(tmp_path):
    return Site.open(tmp_path / "north")
