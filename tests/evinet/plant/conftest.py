import pytest

from evinet.cli import main
from evinet.site.folder import Site
from tests.support.plant import Inbox
from tests.support.serving import Rig


@pytest.fixture
def rig(tmp_path):
    site = Site.open(tmp_path / "north")
    with site.open_store() as store:
        yield Rig(site, store)


@pytest.fixture
def inbox():
    with Inbox() as server:
        yield server


@pytest.fixture
def run(capsys):
    """Run a command in this process; return its exit status, output and remarks."""

    def run(*arguments):
        with pytest.raises(SystemExit) as end:
            main(list(map(str, arguments)))
        return end.value.code, *capsys.readouterr()

    return run
