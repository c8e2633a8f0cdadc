"""A site and a node that release 0.1.0 (commit a29cef2) makes, with its own code from the git history."""

import io
import os
import subprocess
import sys
import tarfile

from tests.support.needs import missing
from tests.support.node_process import ROOT, native

RELEASE = "a29cef2"
_FLASH = """
import sys
from pathlib import Path
from evinet.boards.chips import CHIPS
from evinet.boards.provision import Order
from evinet.boards.settings import load_settings
from evinet.model import load_model
from evinode import wire

assert wire.VERSION == 1
Path("node.toml").write_text('''
wifi = {ssid = "yard", password = "wifi-secret"}
broker = {address = "broker.test"}
sensors = [{type = "demo", noise = 0, values = {h2 = 600, ch4 = 150, c2h6 = 20, c2h4 = 250, c2h2 = 400}}]
''')
order = Order(Path("site"), "n1", "T1", load_settings(Path("node.toml")), load_model())
for name, content in order.files(CHIPS["esp32"], sys.argv[1]).items():
    Path("board", name).parent.mkdir(parents=True, exist_ok=True)
    Path("board", name).write_bytes(content)
"""


def flash_with_the_release(folder):
    """Make `folder`/site, and `folder`/board for its node n1 of T1, compiled for the tests' MicroPython."""
    try:
        command = ["git", "archive", RELEASE, "firmware", "host"]
        archive = subprocess.run(command, cwd=ROOT, capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        missing(f"the release's code comes from a git clone that has commit {RELEASE}")
    with tarfile.open(fileobj=io.BytesIO(archive)) as sources:
        sources.extractall(folder / "release", filter="data")
    paths = os.pathsep.join(str(folder / "release" / part) for part in ("firmware", "host"))
    environment = os.environ | {"PYTHONPATH": paths}
    subprocess.run([sys.executable, "-c", _FLASH, native()], cwd=folder, env=environment, check=True)
    return folder
