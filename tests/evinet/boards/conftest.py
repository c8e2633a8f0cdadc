import socket
from contextlib import ExitStack, closing
from types import SimpleNamespace

import numpy as np
import pytest

from evinet.aggregator.aggregator import Aggregator
from evinet.aggregator.service import Service
from evinet.cli import main
from evinet.model import Cases, load_model, train
from evinet.site.folder import Site
from tests.support.cabled_board import BROKER_NAME, CabledBoard


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    """As for the board, BROKER_NAME is this machine's loopback, and no other name or address is found."""

    def look_up(host, *rest, real=socket.getaddrinfo, **options):
        if host not in (BROKER_NAME, "127.0.0.1", "localhost"):
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return real("127.0.0.1", *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", look_up)


@pytest.fixture
def evinet(capsys, monkeypatch, tmp_path):
    """Run a command in this process, from a folder of its own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def run(*arguments):
        with pytest.raises(SystemExit) as ended:
            main(list(map(str, arguments)))
        out, err = capsys.readouterr()
        return SimpleNamespace(code=ended.value.code, out=out, err=err, text=err + out)

    return run


@pytest.fixture
def plug(micropython, tmp_path):
    """Plug a board in."""
    with ExitStack() as boards:
        yield lambda *what, **how: boards.enter_context(
            CabledBoard(micropython, tmp_path / "board", *what, **how)
        )


@pytest.fixture
def served(tmp_path):
    """The aggregator and its broker on loopback, for the default site. `records` are its diagnoses."""
    records = []

    def note(batch):
        records.extend(batch.diagnoses.records() if batch.diagnoses else ())

    with closing(Site.open(tmp_path / "evinet-site")) as site, site.open_store() as store:
        aggregator = Aggregator(site, store, load_model(), on_batch=note)
        with aggregator, Service(aggregator, listen="127.0.0.1:0") as service:
            yield SimpleNamespace(site=site, port=service.port, records=records)


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    """The file of a model that is not for gases."""
    rows = np.random.default_rng(0).normal(size=(60, 2)) + np.repeat([[0], [4]], 30, axis=0)
    path = tmp_path_factory.mktemp("model") / "wheel.json"
    train(Cases.of(rows, ["sound"] * 30 + ["worn"] * 30, ["speed", "heat"])).save(path)
    return path
