import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from evinet.charts import page_html
from evinet.cli import main
from tests.support.interrupts import heed_ctrl_c
from tests.support.servers import wait_until


def test_a_scenario_prints_tables_and_takes_faults_from_the_command_line(run_evinet, tmp_path):
    arc = 'faults = [{day = 5, class = "D2", ppm_per_day = 99}]'
    (tmp_path / "s.toml").write_text(f'version = 1\ndays = 10\n[[transformer]]\nname = "a"\n{arc}')
    output = run_evinet("simulate", tmp_path / "s.toml", "--nodes", 4, "--fault", "stuck:1").stdout
    for part in ("a.1 distrusted", "D2 from day 5, alarm 0.", "244 ", "stuck"):
        assert part in output
    assert max(map(len, output.partition("Raised")[2].splitlines())) <= 120


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("simulate substation --cases x.csv", "either a scenario or --cases"),
        ("simulate --cases x.csv", "x.csv"),
        ("simulate Lab.XLSX", "write --cases Lab.XLSX"),
        ("simulate --noise nan", "--noise NaN: should be a number from 0 to 2"),
        ("simulate substation --fault stuck:4", "breaks 4 nodes"),
        ("simulate substation --rule vote", "micer"),
        ("plan --nodes 1,x", '--nodes "1,x": should be whole numbers'),
        ("plan --interval 0", "--interval 0.0: should be a number from 0.01 to 24"),
        ("plan --report missing/a.html", "cannot write"),
        ("plan s.toml --report s.toml", "should end in .html"),
    ],
)
def test_bad_input_gets_one_line(arguments, message, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    with pytest.raises(SystemExit, match="1"):
        main(arguments.split())
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def children(pid):
    tasks = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for task in tasks for child in task.read_text().split()]


def has_numpy(pid):
    return "numpy" in Path(f"/proc/{pid}/maps").read_text()


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


@pytest.mark.skipif(sys.platform != "linux", reason="finds the child processes in /proc")
@pytest.mark.parametrize(
    ("arguments", "count", "number"),
    [
        ("simulate fleet-year --runtime micropython", 2, signal.SIGINT),
        ("simulate fleet-year --runtime micropython", 2, signal.SIGKILL),
        ("plan --jobs 2", 3, signal.SIGINT),
        ("plan --jobs 2", 3, signal.SIGTERM),
        ("plan --jobs 2", 3, signal.SIGKILL),
    ],
)
def test_an_interrupted_run_leaves_no_process_and_no_file(arguments, count, number, tmp_path, micropython):
    (tmp_path / "tmp").mkdir()
    (tmp_path / "evinet-plan.html").write_text(last_report := page_html("The last report", []))
    with subprocess.Popen(
        [sys.executable, "-m", "evinet", *arguments.split()],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": tmp_path / "tmp"},
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=heed_ctrl_c,
    ) as process:
        try:
            wait_until(lambda: len(children(process.pid)) >= count)
            started = children(process.pid)
            if number == signal.SIGINT and "plan" in arguments:
                # A terminal sends it to the workers too. Here they get it first, in the middle of importing.
                os.kill(wait_until(lambda: next(filter(has_numpy, started), None)), number)
            wait_until(lambda: any(tmp_path.rglob("site.db")) or process.poll() is not None)
            process.send_signal(number)
            errors = process.communicate(timeout=60)[1]
        finally:
            process.kill()
    wait_until(lambda: not any(map(is_running, started)), "the children to end")
    assert process.returncode != 0
    assert "Traceback" not in errors
    assert (tmp_path / "evinet-plan.html").read_text() == last_report
    if number != signal.SIGKILL:
        assert sorted(path.name for path in tmp_path.rglob("*")) == ["evinet-plan.html", "tmp"]
