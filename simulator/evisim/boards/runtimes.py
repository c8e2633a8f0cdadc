"""Where the boards run: in this process, or in MicroPython processes behind a real broker."""

import json
import os
import subprocess
import time
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import evinode
from evinet.errors import EvinetError
from evinet.model import Model, compiled_kernel
from evinet.site.folder import Site
from evinode import wire
from evinode.kernel import Kernel
from evisim.boards.board import Reply, SimulatedBoard, Step
from evisim.programs import find_program

RUNTIMES = ("cpython", "micropython")
_PROCESSES = 2
_PATIENCE_S = 60
# Compiling the kernel takes ten seconds, once a machine. A run that is short without it is spared that wait.
_WORTH_COMPILING = 2000


class Installation(NamedTuple):
    """What flashing gives a node."""

    settings: dict[str, Any]
    key: bytes

    def topic(self, direction: str) -> str:
        return wire.topic(self.settings["site"], self.settings["asset"], self.settings["node"], direction)


def provision(site: Site, assets: dict[str, str], options: Sequence[dict[str, Any]]) -> list[Installation]:
    """Admit nodes to the site. `assets` maps each to its asset, and `options` has its further settings."""
    granted = site.provision_all(assets)
    return [
        Installation(
            {"version": 1, "site": site.name, "asset": asset, "node": node, **own}, granted[node].key
        )
        for (node, asset), own in zip(assets.items(), options, strict=True)
    ]


def simulated_sensors(channels: Sequence[str]) -> list[dict[str, Any]]:
    """The setting `sensors` of a board that sends these channels, whose values the simulator gives it."""
    return [{"driver": "simulated", "measures": list(channels)}]


class Boards(Protocol):
    def install(self, installations: Sequence[Installation]) -> None:
        """Replace all boards with new ones, numbered in this order."""

    def step(self, steps: Sequence[Step]) -> list[Reply]: ...


class LocalBoards:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self.boards: list[SimulatedBoard] = []

    def install(self, installations: Sequence[Installation]) -> None:
        self.boards = [SimulatedBoard(settings, key, self._kernel) for settings, key in installations]

    def step(self, steps: Sequence[Step]) -> list[Reply]:
        return [self.boards[step.board].step(step) for step in steps]


class MicroPythonBoards:
    """Board i lives in process i modulo their number. Messages in both directions go through the broker."""

    def __init__(self, site: Site, model: Model, stack: ExitStack) -> None:
        from evinet.mqtt.broker import EmbeddedBroker
        from evinet.mqtt.client import BrokerClient

        program = find_program("micropython")
        broker = stack.enter_context(EmbeddedBroker(site, "127.0.0.1", 0)).endpoint
        self._link = stack.enter_context(BrokerClient(broker, [wire.topic(site.name, "+", "+", wire.UP)]))
        self._processes = [stack.enter_context(_worker(program)) for _ in range(_PROCESSES)]
        self._installed: Sequence[Installation] = ()
        self._received: dict[str, deque[bytes]] = defaultdict(deque)
        start = [model.node_tables().hex(), site.name, broker.host, broker.port]
        logins = [[f"boards-{number}", broker.username, broker.password] for number in range(_PROCESSES)]
        self._ask("start", {number: start + login for number, login in enumerate(logins)})

    def install(self, installations: Sequence[Installation]) -> None:
        self._installed = installations
        boards = [(index, settings, key.hex()) for index, (settings, key) in enumerate(installations)]
        self._ask("install", {number: boards[number::_PROCESSES] for number in range(_PROCESSES)})

    def step(self, steps: Sequence[Step]) -> list[Reply]:
        self._link.send((self._installed[s.board].topic(wire.DOWN), s.message) for s in steps if s.message)
        orders = defaultdict(list)
        for step in steps:
            order = step._replace(message=bool(step.message), values=(step.values or b"").hex())
            orders[step.board % _PROCESSES].append(order)
        answers = {number: iter(answer) for number, answer in self._ask("step", orders).items()}
        replies = []
        for step in steps:
            sent, *rest = next(answers[step.board % _PROCESSES])
            replies.append(
                Reply(self._take(self._installed[step.board].topic(wire.UP)) if sent else None, *rest)
            )
        return replies

    def _take(self, topic: str) -> bytes:
        deadline = time.monotonic() + _PATIENCE_S
        while not self._received[topic]:
            if time.monotonic() > deadline:
                raise EvinetError(f"the broker did not deliver a message on {topic}")
            for name, payload in self._link.receive(1.0):
                self._received[name].append(payload)
        return self._received[topic].popleft()

    def _ask(self, name: str, arguments: dict[int, Any]) -> dict[int, Any]:
        """Give each process its order before waiting for any, so that they work side by side."""
        for number, own in arguments.items():
            order = json.dumps([name, own]).encode()
            with suppress(BrokenPipeError):  # its last words are read below
                self._processes[number].stdin.write(b"%08d%b" % (len(order), order))
                self._processes[number].stdin.flush()
        return {number: _answer(self._processes[number]) for number in arguments}


def _answer(process: Any) -> Any:
    line = process.stdout.readline()
    try:
        return json.loads(line)
    except ValueError:
        words = (line + process.stdout.read()).decode(errors="replace").strip().splitlines()
        cause = words[-1] if words else f"exit status {process.wait()}"
        raise EvinetError(f"MicroPython stopped ({cause}); the simulator needs its unix port, 1.29") from None


@contextmanager
def _worker(program: Path) -> Iterator[Any]:
    here = Path(__file__).parent
    search = os.pathsep.join([".frozen", str(Path(evinode.__file__).parents[1]), str(here.parents[1])])
    process: Any = subprocess.Popen(
        [program, "-X", "heapsize=64M", here / "worker.py"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=os.environ | {"MICROPYPATH": search},
        start_new_session=True,  # Ctrl-C is for us; the worker ends with its input
    )
    try:
        yield process
    finally:
        process.kill()
        process.wait()
        process.stdout.close()
        with suppress(BrokenPipeError):
            process.stdin.close()


@contextmanager
def open_boards(runtime: str, site: Site, model: Model, readings: float) -> Iterator[Boards]:
    """Start a runtime for about that many `readings`. Nothing of it outlasts the block."""
    if runtime not in RUNTIMES:
        raise EvinetError(f"the runtime is {' or '.join(RUNTIMES)}; got {runtime!r}")
    if runtime == "cpython":
        yield LocalBoards((compiled_kernel if readings > _WORTH_COMPILING else Kernel)(model.node_tables()))
    else:
        with ExitStack() as stack:
            yield MicroPythonBoards(site, model, stack)
