import errno
import os
import pty
import signal
import subprocess
import sys
import time
import tty

import pytest
from serial.tools.list_ports_common import ListPortInfo

from evinet.boards import ports
from evinet.boards.board import SerialBoard
from evinet.errors import EvinetError
from tests.support.interrupts import heed_ctrl_c


@pytest.fixture
def terminal():
    """Make pseudo-terminals: the board's end as a file, and the name of the port."""
    made = []

    def make():
        near, far = pty.openpty()
        tty.setraw(far)
        made.extend([os.fdopen(near, "wb", 0), os.fdopen(far, "wb", 0)])
        return made[-2], os.ttyname(far)

    yield make
    for end in made:
        end.close()


@pytest.fixture
def attach(monkeypatch):
    def attach(*devices):
        found = []
        for device, vendor, location in devices:
            found.append(ListPortInfo(device))
            found[-1].vid, found[-1].location = vendor, location
        monkeypatch.setattr(ports, "comports", lambda: found)

    return attach


def test_the_one_likely_port_is_found_and_two_are_not_guessed_between(attach):
    built_in, modem, board = ("ttyS0", None, None), ("ttyACM0", 0x12D1, "1-1"), ("ttyUSB0", 0x10C4, "1-2")
    attach(built_in, modem, board)
    assert ports.find_port() == "ttyUSB0"
    attach(board, ("ttyACM1", 0x303A, "1-3"))
    with pytest.raises(EvinetError, match=r"choose one with --port: ttyACM1 .* ttyUSB0"):
        ports.find_port()
    attach(built_in)
    with pytest.raises(EvinetError, match="no board found; plug it in with a data cable"):
        ports.find_port()


def test_a_busy_port_a_missing_one_and_a_plain_file(terminal, tmp_path):
    _, name = terminal()
    with ports.open_port(name), pytest.raises(EvinetError, match="is busy; close the program"):
        SerialBoard(name)
    with pytest.raises(EvinetError, match="there is no port"):
        SerialBoard(str(tmp_path / "ttyUSB0"))
    (tmp_path / "file").touch()
    with pytest.raises(EvinetError, match="cannot be opened as a serial port"):
        SerialBoard(str(tmp_path / "file"))


def test_a_missing_permission_names_the_remedy(terminal, monkeypatch):
    _, name = terminal()

    def denied(*_):  # no mode would keep root out
        raise PermissionError(errno.EACCES, "Permission denied")

    with monkeypatch.context() as patch:
        patch.setattr(os, "open", denied)
        with pytest.raises(EvinetError, match=r"no permission .* `sudo usermod -aG \w+ \$USER`"):
            SerialBoard(name)


def test_the_log_follows_a_board_that_returns_under_another_name(terminal, attach):
    (first, first_name), (second, second_name), (_, neighbour) = terminal(), terminal(), terminal()
    attach((first_name, 0x303A, "1-2:1.0"))
    port = ports.Port()
    log = port.lines(ports.open_port(port.name), time.monotonic() + 60)
    first.write(b"before\r\n")
    assert next(log) == "before"
    first.close()
    attach((neighbour, 0x303A, "1-1:1.0"), (second_name, 0x303A, "1-2:1.1"))
    reopen = port.reopen
    port.reopen = lambda deadline: (reopen(deadline), second.write(b"after\r\n"))[0]
    assert next(log) == "after"
    log.close()


def test_a_chip_with_usb_built_in_is_followed_through_a_reset_and_a_bridge_is_not(terminal, attach):
    (_, first), (_, second) = terminal(), terminal()

    def talk(name):
        if name == first:  # it opens, and then the chip resets
            attach((second, 0x303A, "1-2:1.0"))
            raise ports.NoAnswerError("lost")
        return name

    attach((first, 0x303A, "1-2:1.0"))
    assert ports.Port().following(talk, time.monotonic() + 60) == second
    attach((first, 0x10C4, "1-2:1.0"))
    with pytest.raises(EvinetError, match="lost"):
        ports.Port().following(talk, time.monotonic() + 60)


def test_rts_is_cleared_before_dtr_so_that_closing_does_not_reset_the_board(terminal, monkeypatch):
    port = ports.Port(terminal()[1])
    connection, changes = ports.open_port(port.name), []
    monkeypatch.setattr(connection, "_update_rts_state", lambda: changes.append(("rts", connection.rts)))
    monkeypatch.setattr(connection, "_update_dtr_state", lambda: changes.append(("dtr", connection.dtr)))
    assert list(port.lines(connection, deadline=0)) == []
    assert (changes, connection.is_open) == ([("rts", False), ("dtr", False)], False)


def test_monitor_shows_the_log_as_plain_text_until_interrupted(terminal):
    board, name = terminal()
    command = [sys.executable, "-m", "evinet", "monitor", "--port", name]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, preexec_fn=heed_ctrl_c, **pipes) as monitor:
        try:
            assert "Listening" in monitor.stderr.readline()
            board.write(b"\x1b[0;31mE (12) wifi\x1b[0m\x07\r\nevinode: reading 1 \xff\r\n")
            lines = [monitor.stdout.readline()[9:] for _ in range(2)]
        finally:
            monitor.send_signal(signal.SIGINT)
        monitor.communicate()
    assert lines == ["E (12) wifi\n", "evinode: reading 1 \ufffd\n"]
    assert monitor.returncode == 0
