"""Every command that writes a file holds to the same rules about what it may replace."""

import random
import re
import shutil
import stat
from pathlib import Path

import pytest
import typer

from evinet.cli import build_app, main
from tests.released import unpack

# For each option that names a file to write: a command line, and the name of a usual output.
WRITERS = {
    "backup file": ("backup {} --site site", "out.zip"),
    "cluster plot": ("cluster cases.csv --clusters 2 --plot {}", "out.html"),
    "diagnose export": ("diagnose log.csv --export {}", "out.csv"),
    "diagnose export to Excel": ("diagnose log.csv --export {}", "out.xlsx"),
    "diagnose report": ("diagnose log.csv --report {}", "out.html"),
    "evaluate report": ("evaluate cases.csv --folds 2 --report {}", "out.html"),
    "export out": ("export --site site --out {}", "out.csv"),
    "export out as JSON": ("export --site site --out {}", "out.jsonl"),
    "export out of alarms": ("export alarms --site site --out {}", "out.csv"),
    "export out of notices": ("export notices --site site --out {}", "out.csv"),
    "nodes add-client out": ("nodes add-client historian --site site --out {}", "out.json"),
    "plan report": ("plan tiny.toml --nodes 1 --seeds 2 --jobs 1 --report {}", "out.html"),
    "replay plot": ("replay log.csv --plot {}", "out.html"),
    "scada export": ("scada --site site --export {}", "out.csv"),
    "train out": ("train cases.csv --out {}", "out.json"),
    "train tables": ("train cases.csv --out model.json --tables {}", "out.bin"),
    "triage export": ("triage log.csv --export {}", "out.csv"),
    "triage report": ("triage log.csv --report {}", "out.html"),
}
FOLDER_WRITERS = {
    "flash out": "flash --site site --node n9 --asset T1 --sensor demo --chip esp32c3 --out {}",
    "nodes mosquitto out": "nodes mosquitto --site site --out {}",
}
USERS_TABLE = "unit,h2,diagnosis\nT1,5,fine\n"


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder, draw = tmp_path_factory.mktemp("inputs"), random.Random(1)
    shutil.move(unpack(tmp_path_factory.mktemp("released")) / "site", folder)
    cases = [f"{draw.gauss(mean, 1):.2f},{draw.gauss(mean, 1):.2f},{label}\n"
             for label, mean in (("normal", 5), ("worn", 15)) for _ in range(12)]  # fmt: skip
    (folder / "cases.csv").write_text("".join(["shake,heat,label\n", *cases]))
    log = [f"T1,2024-03-{day},{day},3,2,3,0\n" for day in range(13, 20)]
    (folder / "log.csv").write_text("".join(["unit,date,h2,ch4,c2h6,c2h4,c2h2\n", *log]))
    (folder / "tiny.toml").write_text('version = 1\ndays = 2\n[[transformer]]\nname = "main"\n')
    return folder


@pytest.fixture
def evinet(inputs, tmp_path, monkeypatch, capsys):
    """Run a command line in a fresh copy of the inputs, and return its status and its standard error."""
    monkeypatch.chdir(shutil.copytree(inputs, tmp_path / "work"))

    def run(line):
        with pytest.raises(SystemExit) as ended:
            main(line.split())
        return ended.value.code, capsys.readouterr().err

    return run


def snapshot():
    """Every file but the site's databases, which opening the site may upgrade."""
    return {
        path: path.read_bytes() for path in Path().rglob("*") if path.is_file() and ".db" not in path.name
    }


def assert_refused(evinet, line, reason):
    before = snapshot()
    status, errors = evinet(line)
    assert status == 1
    assert re.search(f"error: .*({reason})", errors)
    assert snapshot() == before


def options_that_write(command, words=()):
    for option in command.params:
        says_so = re.match(r"(Also w|W)rite |The .*(to write|file for|folder for)", option.help or "")
        if says_so and not getattr(option, "is_flag", False):
            yield " ".join([*words, option.name])
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from options_that_write(subcommand, (*words, name))


def test_no_option_that_writes_is_left_out_of_these_tests():
    found = set(options_that_write(typer.main.get_command(build_app())))
    assert "train out" in found
    assert found - WRITERS.keys() - FOLDER_WRITERS.keys() == set()


@pytest.mark.parametrize("writer", WRITERS)
def test_a_users_file_and_a_sites_secret_are_not_replaced(evinet, writer):
    line, name = WRITERS[writer]
    Path(name).write_text(USERS_TABLE)
    assert_refused(evinet, line.format(name), "exists and is not")
    Path(name).unlink()
    Path(name).symlink_to("site/secret")
    assert_refused(evinet, line.format(name), "belongs to the site")


@pytest.mark.parametrize("writer", [name for name, (line, _) in WRITERS.items() if "--site" not in line])
def test_an_input_is_not_replaced(evinet, writer):
    line, name = WRITERS[writer]
    Path(name).hardlink_to(line.split()[1])
    assert_refused(evinet, line.format(name), "is read by this command")


@pytest.mark.parametrize("writer", WRITERS)
def test_a_command_runs_again_onto_its_own_output(evinet, writer):
    line, name = WRITERS[writer]
    Path(name).symlink_to(real := Path(f"real-{name}"))
    assert evinet(line.format(name))[0] == 0
    real.chmod(0o640)
    first = real.stat().st_ino
    status, errors = evinet(line.format(name))
    assert status == 0, errors
    assert Path(name).is_symlink()
    assert (real.stat().st_ino != first, stat.S_IMODE(real.stat().st_mode)) == (True, 0o640)


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("train cases.csv --out same --tables ./same", "two outputs"),
        ("diagnose log.csv --export same.csv --export same.csv", "two outputs"),
        ("export --site site --out site/readings.db-wal", "belongs to the site"),
        ("export --site site --out site/logins/new.json", "belongs to the site"),
        ("replay log.csv --plot cases.csv", "exists and is not|html"),
        ("train cases.csv --out log.csv", "exists and is not"),
        ("train cases.csv --out nowhere/model.json", "no folder"),
        (FOLDER_WRITERS["flash out"].format("site"), "secret"),
        (FOLDER_WRITERS["flash out"].format("site/logins"), "other files|belongs to the site"),
    ],
)
def test_other_slips_are_refused(evinet, line, reason):
    assert_refused(evinet, line, reason)


def test_mosquittos_files_replace_ours_but_not_another_systems(evinet):
    line = FOLDER_WRITERS["nodes mosquitto out"].format("mosquitto")
    assert [evinet(line)[0], evinet(line)[0]] == [0, 0]
    Path("mosquitto/acl").write_text("user historian\ntopic read #\n")
    assert_refused(evinet, line, "exists and is not")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs the device that is always full")
@pytest.mark.parametrize("writer", ["backup file", "diagnose export to Excel", "export out", "replay plot"])
def test_a_full_device_is_blamed_by_name(evinet, writer):
    line, name = WRITERS[writer]
    Path(name).symlink_to("/dev/full")
    assert_refused(evinet, line.format(name), f"{name}: No space left")
