import json
import subprocess
from pathlib import Path

import pytest

from evinet.boards.chips import CHIPS
from evinet.boards.firmware import compile_firmware
from evinet.boards.sensors import node_channels, node_entries
from evinet.boards.settings import Settings

GASES = ("h2", "ch4", "c2h6", "c2h4", "c2h2")


@pytest.fixture(scope="session")
def compiled(tmp_path_factory):
    """A folder with the firmware as a board gets it. Drivers hold no machine code, so any chip's does."""
    folder = tmp_path_factory.mktemp("firmware")
    for name, content in compile_firmware("xtensawin", {}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


@pytest.fixture
def read_sensors(micropython, compiled):
    """Take readings under MicroPython, from sensors described as in a user's settings."""

    def read(*sensors, readings=1, uart=None, microvolts=(), hum=None, entries=None):
        entries = entries or node_entries(Settings(sensors=sensors).sensors, CHIPS["esp32"], GASES)
        job = {"entries": entries, "readings": readings, "uart": uart, "microvolts": microvolts}
        job |= {"channels": node_channels(entries, GASES), "hum": hum}
        done = subprocess.run(
            [micropython, Path(__file__).with_name("read_on_micropython.py")],
            input=json.dumps(job),
            env={"MICROPYPATH": f".frozen:{compiled}"},
            pass_fds=[uart] if uart else [],
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0, done.stderr + done.stdout
        return [json.loads(line) for line in done.stdout.splitlines()]

    return read
