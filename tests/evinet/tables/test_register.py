import pytest

from evinet.assets import Asset, Limit
from evinet.tables import TableError, read_register
from tests.support.workbooks import workbook


def read(text, **options):
    return read_register(text.encode(), "fleet.csv", **options)


def test_a_register_gives_each_assets_record_and_limits():
    register = read(
        "Our fleet\n\n"
        "ID;Name;Substation;Compartment;Fluid;Sealed;Year;MVA;H2 watch;H2 act;Moisture limit;Owner\n"
        "h1;Main;Harbour;;natural ester;yes;1998;31,5;80;700;;Ann\n"
        "h1-tc;Main;Harbour;OLTC;;no;;;;;22,5;Bo\n"
    )
    assert register.assets == [
        Asset(
            "h1",
            "Main",
            "Harbour",
            "main_tank",
            "natural_ester",
            True,
            1998,
            31.5,
            limits={"h2": Limit(80, None, 700)},
        ),
        Asset(
            "h1-tc",
            "Main tap changer",
            "Harbour",
            "tap_changer",
            sealed=False,
            limits={"moisture": Limit(None, 22.5)},
        ),
    ]
    assert register.fields[1] == {"id", "name", "substation", "compartment", "sealed", "limits"}
    assert [note.text for note in register.notes] == ['not read: "Owner" (column 12)']


def test_a_register_states_only_what_it_has_columns_for():
    assert read("ID,Year\nT1,1990\n").fields == [{"id", "year"}]


def test_names_alone_and_a_workbook():
    rows = [["Substation", "Transformer", "Breathing"], ["Harbour", "T1", "yes"], ["Mill", "T1", "no"]]
    assets = read_register(workbook({"Fleet": rows})).assets
    assert [(asset.name, asset.sealed) for asset in assets] == [("Harbour T1", False), ("Mill T1", True)]


def test_a_bad_cell_costs_only_itself_and_a_blank_name_is_not_guessed():
    register = read("Name,Year,C2H2 act\nA,1990,high\n,2001,5\n")
    assert register.assets == [Asset("A", "A", year=1990)]
    assert str(register.problems[0]) == 'line 2, column "C2H2 act": "high" is not a number'
    assert register.notes[0].text == "no asset is named on line 3"


def test_any_heading_can_be_chosen():
    assert (
        read("Kenn,Ort\nA,Mill\n", columns={"name": "Kenn", "substation": "Ort"}).assets[0].substation
        == "Mill"
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n", "no heading names the assets"),
        ("Name,Year\n", "no asset is listed"),
        ("Name,H2 watch,H2 act\nA,500,100\n", "must rise from watch to act"),
        ("ID,Name\nx,A\nX,B\n", 'two assets have the id "x"'),
    ],
)
def test_a_register_that_cannot_be_read_names_the_cause(text, message):
    with pytest.raises(TableError, match=f"^fleet.csv: .*{message}"):
        read(text)
