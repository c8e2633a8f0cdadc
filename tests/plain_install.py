"""Uses each dependency once, as a user would, in an install with no extras. `.ci/lowest` runs it."""

import json
import os
import random
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import traceback
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

EVINET = [sys.executable, "-m", "evinet"]
PATIENCE_S = 180


def run(*command, status=0, **options):
    """Return all that the command printed."""
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S, **options)
    assert done.returncode == status, f"{command} ended with {done.returncode}:\n{done.stderr}"
    return done.stdout + done.stderr


def evinet(arguments, **options):
    return run(*EVINET, *arguments.split(), **options)


def workbooks_and_pages():
    """XlsxWriter, python-calamine, Jinja and plotly.js."""
    Path("lab.csv").write_text(
        "unit,date,h2,ch4,c2h6,c2h4,c2h2\n<r>_x0041_</r>,2024-03-25,800,130,20,220,330\n"
    )
    evinet("diagnose lab.csv --export lab.xlsx")
    printed = evinet("diagnose lab.xlsx --report lab.html --format json")
    assert '"diagnosis":"D2"' in printed, printed
    assert "<r>_x0041_</r>" in printed, printed
    assert "plotly.js v" in Path("lab.html").read_text(encoding="utf-8")


def learning():
    """NumPy, SciPy, scikit-learn and numba."""
    draw = random.Random(1)
    states = {"normal": (2, 45), "worn": (9, 70)}
    rows = [
        f"{draw.gauss(a, 1)},{draw.gauss(b, 3)},{label}\n"
        for label, (a, b) in states.items()
        for _ in range(30)
    ]
    Path("pumps.csv").write_text("".join(["shake,heat,label\n", *rows]))
    evinet("train pumps.csv --out pump.json")
    assert '"diagnosis":"worn"' in evinet("diagnose shake=9 heat=70 --model pump.json --format json")
    evinet("cluster pumps.csv --clusters 2 --plot clusters.html")


def boards():
    """pydantic, mpy-cross, pyserial, mpremote and esptool."""
    evinet("flash --site plant --node n1 --asset T1 --sensor demo --chip esp32c3 --out board")
    assert Path("board/evinode/kernel.mpy").exists()
    refusal = evinet("monitor --port no-such-port", status=1)
    assert "no-such-port" in refusal, refusal
    assert "Traceback" not in refusal, refusal
    run(sys.executable, "-c", "import evinet.boards.board")  # mpremote has no use without a board
    assert "write-flash" in run(sys.executable, "-m", "esptool", "--help")


def serving():
    """amqtt, paho, SQLAlchemy, FastAPI, uvicorn, python-multipart and the Prometheus client."""
    command = [*EVINET, "demo", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as demo:
        (deadline := threading.Timer(PATIENCE_S, demo.kill)).start()
        try:
            said = ""
            while not (address := re.search(r"http://127\.0\.0\.1:\d+", said)):
                line = demo.stderr.readline()
                assert line, f"the demo did not start:\n{said[-3000:]}"
                said += line
            browse(address[0])
        finally:
            demo.terminate()
            demo.communicate()
            deadline.cancel()


def browse(address):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def fetch(path, body=None, headers=None):
        with opener.open(urllib.request.Request(address + path, body, headers or {}), timeout=60) as reply:
            return reply.read().decode()

    asset = re.search(r'href="(/assets/[^"]+)"', fetch("/"))[1]
    assert "plotly.js v" in fetch(re.search(r'/plotly-[^"]+', fetch(asset))[0])
    assert "evinet_" in fetch("/metrics")
    assert json.loads(fetch("/api/v1/assets"))
    fetch("/api")
    upload = (
        '--edge\r\nContent-Disposition: form-data; name="file"; filename="lab.csv"\r\n\r\n'
        "h2,ch4,c2h6,c2h4,c2h2\n800,130,20,220,330\r\n--edge--\r\n"
    )
    assert '"D2"' in fetch(
        "/api/v1/diagnose", upload.encode(), {"Content-Type": "multipart/form-data; boundary=edge"}
    )


def databases():
    """Alembic, by upgrading the release's site, and psycopg, up to its attempt to connect."""
    shutil.unpack_archive(Path(__file__).with_name("released") / "files.tar.xz", "released")
    assert "T1" in evinet("export --site released/site")
    evinet("backup site.zip --site released/site")
    refusal = evinet(f"restore site.zip --site copy --database postgresql:///db?host={os.getcwd()}", status=1)
    assert "connection" in refusal, refusal
    assert "Traceback" not in refusal, refusal


def ways_out():
    """Apprise, up to its attempt to connect, and pymodbus."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"mailto://127.0.0.1:{closed.getsockname()[1]}?from=a@example.org&to=b@example.org"
        assert "refuses the connection" in evinet(f"notify test {url}", status=1)
        port = closed.getsockname()[1]
    command = [*EVINET, *f"serve --site scada --listen 127.0.0.1:0 --no-web --modbus {port}".split()]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as serve:
        try:
            assert any("Serving site" in line for line in serve.stderr)
            with socket.create_connection(("127.0.0.1", port), PATIENCE_S) as link:
                link.sendall(bytes.fromhex("0001 0000 0006 01 03 0004 0002"))
                assert link.recv(99)[-4:] == (1234567890).to_bytes(4)
        finally:
            serve.terminate()


def without_extras():
    """Every command loads, and what needs an extra names it."""
    evinet("--help")
    bare = os.environ | {"PATH": "", "XDG_CACHE_HOME": os.getcwd()}
    assert '".[programs]"' in evinet("simulate substation --runtime micropython", status=1, env=bare)
    frame = "import evinet.learn as e; X = [[0], [1], [9]]; e.ECM(2).fit(X).predict_partition(X).to_frame()"
    assert '".[pandas]"' in run(sys.executable, "-c", frame, status=1)


def main(*names):
    os.environ["OMP_NUM_THREADS"] = "1"
    checks = serving, learning, workbooks_and_pages, boards, databases, ways_out, without_extras
    checks = [check for check in checks if check.__name__ in names or not names]
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(2) as pool:
        os.chdir(folder)
        outcomes = [pool.submit(check) for check in checks]
        for check, outcome in zip(checks, outcomes, strict=True):
            print(f"{check.__name__}: {'FAILED' if outcome.exception() else 'works'}", flush=True)
            if outcome.exception():
                traceback.print_exception(outcome.exception())
    sys.exit(any(outcome.exception() for outcome in outcomes))


if __name__ == "__main__":
    main(*sys.argv[1:])
