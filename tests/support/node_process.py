"""A whole node as a process, restarted as a board would be, and a host for it on a real broker."""

import json
import os
import socket
import subprocess
import threading
from functools import cache
from pathlib import Path

import paho.mqtt.client as paho

from evinet.boards.firmware import LOADER, compile_firmware, native_arch
from evinet.model import load_model
from evinode import loader, wire, wire_host
from evinode.storage import Folder
from evisim.programs import find_program
from tests.support.node_rig import DOWN, KEY, UP, Host, settings
from tests.support.servers import wait_until

ROOT = Path(__file__).parents[2]
GASES = {"h2": 230.0, "ch4": 41.0, "c2h6": 8.0, "c2h4": 60.0, "c2h2": 90.0}
DEMO = {"driver": "demo", "measures": list(GASES), "values": GASES, "noise": 0.1}


@cache
def native():
    """The instruction set of whichever MicroPython the tests use."""
    return native_arch(
        run_script([find_program("micropython"), "-c", "import sys; print(sys.implementation._mpy)"])
    )


@cache
def package(arch=None):
    """The compiled firmware."""
    return compile_firmware(arch or native(), {})


def settings_file(**changes):
    return json.dumps(settings(**{"sensors": [DEMO], **changes})).encode()


def write_board(folder, compiled=True, arch=None, **changes):
    """Lay out a board's files. CPython cannot run the compiled package, and uses the installed one."""
    folder.mkdir(exist_ok=True)
    files = {
        "main.py": LOADER.read_bytes(),
        "slots.json": loader.FRESH_SLOTS.encode(),
        "settings.json": settings_file(**changes),
        "model.bin": load_model().node_tables(),
        "key": KEY,
    }
    for name, content in (files | (package(arch) if compiled else {})).items():
        Folder(folder).write(name, content)


def run_script(command, *arguments, timeout=200):
    """Run one of tests/support's scripts under either Python, and return the JSON that it prints last."""
    paths = f"{ROOT / 'firmware'}{os.pathsep}{ROOT}"
    environment = os.environ | {"MICROPYPATH": f".frozen:{paths}", "PYTHONPATH": paths}
    arguments = list(map(str, [*command, *arguments]))
    done = subprocess.run(
        arguments, capture_output=True, text=True, timeout=timeout, env=environment, cwd=ROOT
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return json.loads(done.stdout.splitlines()[-1])


def on_littlefs(folder, job, amount, option, **changes):
    """Run one of littlefs_rig's jobs."""
    write_board(folder, **changes)
    # MicroPython never frees a module with native code, and every boot imports the firmware again.
    command = [find_program("micropython"), "-X", "heapsize=128M", "tests/support/littlefs_rig.py"]
    return run_script(command, folder, job, amount, option, timeout=1700)


class NodeProcess:
    def __init__(self, folder, *command):
        self._folder, self._command = folder, command
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run)
        self.boots = 0

    def _run(self):
        code = loader.RESTART
        while code == loader.RESTART and not self._stopping.is_set():
            self.boots += 1
            with (self._folder / "log").open("a") as log:
                process = subprocess.Popen(self._command, cwd=self._folder, stdout=log, stderr=log)
            while process.poll() is None and not self._stopping.wait(0.02):
                pass
            process.kill()
            code = process.wait()

    @property
    def log(self):
        return (self._folder / "log").read_text()

    def __enter__(self):
        (self._folder / "log").touch()
        self._thread.start()
        return self

    def __exit__(self, failure, *_):
        self._stopping.set()
        self._thread.join()
        if failure:
            print(self.log[-3000:])


class BrokerHost(Host):
    """Answers every report, and sends `update` = (counter, bundle, trial_s) while the node asks for it."""

    def __init__(self, broker, password=None, ca=None):
        super().__init__()
        self.update = None
        self.health = []
        self._client = client = paho.Client(paho.CallbackAPIVersion.VERSION2)
        if password:
            client.username_pw_set("host", password)
        if ca:
            client.tls_set(str(ca))
        client.reconnect_delay_set(0.1, 0.2)
        client.on_connect = lambda *_: client.subscribe(UP)
        client.on_socket_open = lambda _, __, sock: sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.on_message = self._on_message
        client.connect(broker.host, broker.port)

    def _on_message(self, client, _, message):
        client.publish(DOWN, self.answer(message.payload))
        self.health.append(self.report.health)
        if self.update and (payload := self.next_of_update(*self.update)):
            client.publish(DOWN, payload)

    def __enter__(self):
        self._client.loop_start()
        return self

    def __exit__(self, *_):
        self._client.disconnect()
        self._client.loop_stop()


def updated(host, counter, files, trial_s=900):
    """Send an update, and return how it ended."""
    host.update = (counter, wire_host.encode_bundle(files), trial_s)

    def ended():
        health = host.health[-1] if host.health else None
        return health and health.update_counter == counter and health.update_state > wire.ON_TRIAL and health

    return wire_host.UPDATE_STATES[wait_until(ended, "the update to end").update_state]
