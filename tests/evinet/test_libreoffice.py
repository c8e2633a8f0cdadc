"""Exports as LibreOffice opens them: users' text stays text, and numbers are numbers."""

import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from evinet.cli import main
from evinet.fleet.alarms import add_note, list_alarms
from evinet.fleet.queries import Queries
from evinet.site.folder import Site
from tests.support.needs import missing

NAMES = ["=1+1", "+2*3", "-4-4", "@SUM(1)", "Süd, T1"]
NOTE = '=CONCAT("a";"b")\nsecond line'
TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
EXPORTS = ["triage.csv", "triage.xlsx", "diagnose.csv", "diagnose.xlsx", "readings.csv", "alarms.csv"]


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    """By export, the cells of the spreadsheet that LibreOffice makes of it."""
    program = shutil.which("soffice") or missing("no LibreOffice on PATH")
    folder = tmp_path_factory.mktemp("exports")
    paths = {name: folder / f"{name.replace('.', '-')}.{name.split('.')[1]}" for name in EXPORTS}
    rows = "".join(f'"{name}",2026-06-13,900,210,35,420,610.5\n' for name in NAMES)
    (file := folder / "lab.csv").write_text("Asset,Date,H2,CH4,C2H6,C2H4,C2H2\n" + rows, "utf-8")

    def run(*arguments):
        with pytest.raises(SystemExit) as end:
            main(list(map(str, arguments)))
        assert not end.value.code

    for command in ("triage", "diagnose"):
        run(command, file, "--export", paths[f"{command}.csv"], "--export", paths[f"{command}.xlsx"])
    run("import", file, "--site", folder / "site")
    with Site.open(folder / "site").open_store() as store:
        add_note(Queries(store), list_alarms(Queries(store))[0]["id"], "=kim", NOTE)
    for what in ("readings", "alarms"):
        run("export", what, "--site", folder / "site", "--out", paths[f"{what}.csv"])

    convert = [program, f"-env:UserInstallation={(folder / 'profile').as_uri()}", "--headless"]
    for suffix, reading in ((".csv", ["--infilter=CSV:44,34,76"]), (".xlsx", [])):  # commas, quotes, UTF-8
        files = [path for path in paths.values() if path.suffix == suffix]
        command = [*convert, *reading, "--convert-to", "fods", "--outdir", folder, *files]
        subprocess.run(command, check=True, capture_output=True, timeout=240)
    return {
        name: list(ElementTree.parse(path.with_suffix(".fods")).iter(f"{TABLE}table-cell"))
        for name, path in paths.items()
    }


def texts(cells):
    """Without the apostrophe that keeps a CSV file's cell from being a formula."""
    strings = (cell for cell in cells if cell.get(f"{OFFICE}value-type") == "string")
    return {"\n".join("".join(line.itertext()) for line in cell).removeprefix("'") for cell in strings}


@pytest.mark.parametrize("export", EXPORTS)
def test_no_cell_is_a_formula_and_each_name_is_whole(opened, export):
    formulas = {cell.get(f"{TABLE}formula") for cell in opened[export]}
    assert formulas <= {None, "of:=TRUE()", "of:=FALSE()"}  # which is how it keeps a truth value
    assert texts(opened[export]) >= set(NAMES)


@pytest.mark.parametrize("export", EXPORTS[:-1])
def test_a_gas_is_a_number(opened, export):
    assert [cell.get(f"{OFFICE}value") for cell in opened[export]].count("610.5") >= len(NAMES)


def test_an_alarms_notes_are_in_one_cell_as_they_were_written(opened):
    assert any(text.endswith(f"=kim: {NOTE}") for text in texts(opened["alarms.csv"]))
