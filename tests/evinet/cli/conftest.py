import pytest

from evinet.cli import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a command in this process, in an empty folder. Returns the status and both outputs."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, command="diagnose"):
        with pytest.raises(SystemExit) as stop:
            main([command, *map(str, arguments)])
        return stop.value.code, *capsys.readouterr()

    return run
