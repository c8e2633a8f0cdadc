import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from tests.instruction_sets import builds
from tests.support.needs import missing, program

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# Small matrices gain nothing from threads, and parallel test workers lose a lot.
os.environ.setdefault("OMP_NUM_THREADS", "1")


def pytest_xdist_auto_num_workers():
    """One more than the cores, since a third of the tests' time goes on waiting for servers."""
    return (os.cpu_count() or 1) + 1


@pytest.fixture(scope="session")
def dga():
    """The folder of real gas data, which is not part of the project."""
    folder = Path(os.environ.get("EVINET_DGA", Path(__file__).parents[2] / "shared" / "dga"))
    if not folder.is_dir():
        missing("the real gas data is not part of the project; set EVINET_DGA to its folder")
    return folder


@pytest.fixture(scope="session")
def micropython():
    return program("micropython")


@pytest.fixture(scope="session")
def micropython32():
    """MicroPython's unix port with an ESP32's 32-bit words and single floats. Its machine code is x86."""
    return builds.unix_port()


@pytest.fixture(scope="session")
def run_evinet():
    """Run the command line in a process of its own, and return the finished process."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "evinet", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, timeout=200, **options)

    return run


@pytest.fixture(scope="session")
def released_node(micropython, tmp_path_factory):
    """A folder with the `site` and the `board` that the release made. Copy them before changing them."""
    from tests.support.released_node import flash_with_the_release

    return flash_with_the_release(tmp_path_factory.mktemp("released"))
