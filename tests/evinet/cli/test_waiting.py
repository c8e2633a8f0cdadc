"""A command that takes long says so, and leaves no trace of that in its output."""

import io
import sys
from types import SimpleNamespace

import pytest

from evinet.cli import waiting
from evinet.cli.output import remark
from evinet.progress import counted, report
from tests.support.servers import wait_until


class Terminal(io.StringIO):
    def isatty(self):
        return True

    @property
    def shown(self):
        """What is left on the screen."""
        return [line.rpartition("\r\x1b[K")[2] for line in self.getvalue().split("\n")]


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(waiting, "PATIENCE_S", 0)


def test_a_terminal_shows_the_task_and_its_share_and_then_only_the_output(impatient, monkeypatch):
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    with waiting.showing_progress():
        report("Reading lab.csv")
        wait_until(lambda: terminal.shown[-1].startswith("Reading lab.csv: "))
        remark("took five gases")
        for number in counted(range(4), "Diagnosing"):
            if number == 1:
                wait_until(lambda: terminal.shown[-1].startswith("Diagnosing: 25%"))
    assert terminal.shown == ["took five gases", ""]


def test_one_slow_step_does_not_multiply_the_time_left(impatient, monkeypatch):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(waiting, "time", clock)
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    with waiting.showing_progress():
        report("Comparing", 0)
        clock.now = 2
        report("Comparing", 0.1)
        for clock.now, text in ((5, "Comparing: 10%, about 15 s left"), (40, "Comparing: 10%")):
            wait_until(lambda text=text: terminal.shown[-1] == text)


def test_a_quick_command_shows_nothing(monkeypatch):
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    monkeypatch.setattr(waiting, "PATIENCE_S", 3600)
    with waiting.showing_progress():
        assert list(counted("abc", "Diagnosing")) == ["a", "b", "c"]
    assert terminal.getvalue() == ""
