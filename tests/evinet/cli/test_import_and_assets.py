import json
from functools import partial

import pytest


@pytest.fixture
def store(run):
    return partial(run, command="import")


@pytest.fixture
def assets(run):
    return partial(run, command="assets")


def listed(command):
    return [json.loads(line) for line in command("--format", "json")[1].splitlines()]


def test_a_slip_is_refused_before_a_site_is_made(store, tmp_path):
    for words, cause in (
        (["h2=40"], "no column names the asset"),
        (["h2=40", "--asset", " "], "name"),
        (["asset=T1", "h2=40", "date=2099-01-01"], "future"),
        (["asset=T1", "h2=40", "date=03/04/2026"], "--dates"),
        (["--undo", "1", "--preview"], "no preview"),
    ):
        status, _, error = store(*words)
        assert (status, cause in error, list(tmp_path.iterdir())) == (1, True, []), error


def test_a_typed_sample_follows_the_options_for_dates_and_units(run, store):
    store("asset=T1", "h2=0.04", "date=03/04/2026", "--dates", "dmy", "--unit", "percent")
    (reading,) = listed(partial(run, command="export"))
    assert (reading["time"][:10], reading["readings"]["h2"]) == ("2026-04-03", 400)


def test_a_limit_under_a_gas_name_applies_and_outlasts_a_merge(run, store, assets):
    assets("add", "Mil Lane", "--limit", "Hydrogen=2/4/8")
    assert "warning: hydrogn" in assets("change", "Mil Lane", "--limit", "hydrogn=1//")[2]
    store("asset=Mill Lane", "h2=12", "ch4=3", "c2h6=2", "c2h4=3", "c2h2=0")
    assets("merge", "Mil Lane", "Mill Lane")
    assert [line["condition"] for line in listed(partial(run, command="triage"))] == ["act"]


def test_a_second_asset_of_one_name_needs_its_substation(assets):
    assets("add", "T1", "--substation", "Quay")
    assert assets("add", "t 1")[0] == 1
    assert not assets("add", "T1", "--substation", "Mill")[0]


def test_a_register_as_a_spreadsheet_saves_it_is_read(assets, tmp_path):
    persian = "\u0646\u06cc\u0631\u0648\u200c\u06af\u0627\u0647"  # with a joiner
    (tmp_path / "register.csv").write_text(
        f"Name,Year,MVA\nT1,1989.0,31.5\n{persian},2004.0,40\nTotal,,71.5\n", "utf-8"
    )
    assets("import", "register.csv")
    assert [(each["name"], each["year"]) for each in listed(assets)] == [("T1", 1989), (persian, 2004)]
