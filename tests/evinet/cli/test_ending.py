"""Commands that are told to stop, or lose their standard output or their disk, say so and leave no litter."""

import os
import resource
import signal
import subprocess
import sys

import pytest

from tests.released import unpack

# Runs the command line, and sends it SIGTERM when its output is complete but not yet in place.
TERMINATED_WHILE_WRITING = """
import os, signal, evinet.cli
os.fsync = lambda _: signal.raise_signal(signal.SIGTERM)
evinet.cli.main()
"""
MONITORING = """
from evinet.cli import ending, output
ending.watch_standard_output()
ending.outlive_standard_output()
for _ in range(3):
    output.print_json_lines([{"alarm": "raised"}])
output.remark("still here")
"""


def python(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, stderr=subprocess.PIPE, text=True, timeout=200, **options)


@pytest.fixture
def closed_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    yield writing
    os.close(writing)


@pytest.fixture
def backup(tmp_path):
    """The arguments of a backup into the empty folder `stick`."""
    (tmp_path / "stick").mkdir()
    return "backup", tmp_path / "stick/site.zip", "--site", unpack(tmp_path / "released") / "site"


def test_sigterm_in_a_backup_leaves_nothing(backup, tmp_path):
    done = python("-c", TERMINATED_WHILE_WRITING, *backup)
    assert done.returncode == 128 + signal.SIGTERM
    assert done.stderr.endswith("Stopped by SIGTERM.\n")
    assert not list((tmp_path / "stick").iterdir())


def test_a_backup_that_finds_no_room_blames_its_target(backup, tmp_path, run_evinet):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    assert run_evinet("export", *backup[2:]).returncode == 0  # this upgrades the site, which also needs room
    done = python("-m", "evinet", *backup, preexec_fn=limit_file_size)
    assert done.returncode == 1
    assert done.stderr.startswith(f"error: {backup[1]}: ")
    assert not list((tmp_path / "stick").iterdir())


def test_a_closed_standard_output_ends_a_command_with_one_line(closed_pipe):
    done = python("-m", "evinet", "diagnose", "h2=800", "c2h2=330", stdout=closed_pipe)
    assert done.returncode == 1
    assert (
        done.stderr.splitlines()[-1]
        == "error: stopped, since standard output cannot be written: it was closed"
    )


def test_monitoring_outlives_its_standard_output_and_says_so_once(closed_pipe):
    done = python("-c", MONITORING, stdout=closed_pipe)
    warning, last = done.stderr.splitlines()
    assert (done.returncode, last) == (0, "still here")
    assert "Monitoring goes on" in warning
