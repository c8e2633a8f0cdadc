import pytest

from evinet.errors import EvinetError
from evinet.tables import read_table


def read(text, **options):
    return read_table(text.encode(), "lab.csv", **options)


@pytest.mark.parametrize(
    "header",
    [
        "h2,ch4,c2h6,c2h4,c2h2",
        "Hydrogen (H2),Methane (CH4),Ethane (C2H6),Ethylene (C2H4),Acetylene (C2H2)",
        "MAIN: Hydrogen (ppm),MAIN: Methane (ppm),MAIN: Ethane,MAIN: Ethylene,MAIN: Acetylene (ppm)",
        "H₂,CH₄,C₂H₆,C₂H₄,C₂H₂",
        "Hydrogen,Methane,Ethane,Ethene,Acethylene",
        "H2_ppm,CH4ppm,C2H6 [µL/L],C2H4 (ppm v/v),C2H2 (uL/L)",
        "DissolvedHydrogen,MethanePPM,ethane_conc,C2 H4,C2_H2",
        "Wasserstoff,Methan,Ethan,Ethylen,Ethin",
        "Hidrógeno,Metano,Etano,Etileno,Acetileno",
        "Hydrogène,Méthane,Éthane,Éthylène,Acétylène",
        "氢气,甲烷,乙烷,乙烯,乙炔",
        "H2含量,CH4含量,C2H6（μL/L）,Ｃ２Ｈ４,C2H2",
        "Н2,СН4,С2Н6,Этилен,Ацетилен",  # Cyrillic letters that look Latin
        '\ufeff"H2\n(ppm)", CH4 ,C2H6*,C2H4\u00a0,C2H2',
    ],
)
def test_gases_are_known_by_their_usual_headings(header):
    assert read(f"{header}\n1,2,3,4,5\n").values.tolist() == [[1, 2, 3, 4, 5]]


@pytest.mark.parametrize(
    "alike",
    [
        "CH4_H2",
        "H2/CH4",
        "H2O",
        "H₂O (ppm)",
        "H2S",
        "Hydrogen sulfide",
        "H2 rate (ppm/day)",
        "H2 (ppm/d)",
        "H2 ROC",
        "ΔH2",
        "%H2",
        "H2 limit",
        "log_h2",
    ],
)
def test_a_look_alike_is_never_taken(alike):
    assert read(f"{alike},MAIN: H2,CH4\n9,1,2\n").values[0, :2].tolist() == [1, 2]
    assert "h2" not in read(f"{alike},CH4\n9,2\n").places


def test_the_account_names_each_column_taken_and_each_gas_lacking():
    account = read("Acethylene,Note,H2 (%),Methane\n5,x,1,2\n").account(10)
    assert account[1] == '1 row; took CH4 from "Methane", C2H2 from "Acethylene"'
    assert account[0].startswith('no column for H2: "H2 (%)" (column 3) is not ppm')


@pytest.mark.parametrize("header", ["MAIN: H2,LTC: H2", "H2,Hydrogen", "h2,h2"])
def test_two_columns_for_one_gas_are_refused_until_one_is_chosen(header):
    with pytest.raises(EvinetError, match=r"\(column 1\) and .* \(column 2\) could each be the H2 column"):
        read(f"{header}\n1,2\n")
    assert read(f"{header}\n1,2\n", columns={"h2": "2"}).values[0, 0] == 2


def test_an_override_takes_any_heading_and_can_leave_a_gas_out():
    table = read("Report\n\nGas A,CH4,C2H2\n1,2,3\n", columns={"Hydrogen": "gas a", "c2h2": ""})
    assert table.mapping == {"h2": "Gas A", "ch4": "CH4"}


def test_overrides_can_exchange_two_gases_or_name_them_all():
    assert read("c2h6,c2h4\n1,2\n", columns={"c2h6": "c2h4", "c2h4": "c2h6"}).values[0, 2:4].tolist() == [
        2,
        1,
    ]
    for columns in ({"h2": "B", "ch4": "A"}, {"h2": "2", "ch4": "1"}):
        assert read("A,B\n1,2\n", columns=columns).values[0, :2].tolist() == [2, 1]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"h2": "nope"}, 'no column is named "nope"; the columns are "h2", "ch4"'),
        ({"helium": "h2"}, '"helium" is not one of h2, ch4'),
        ({"h2": "ch4", "c2h2": "ch4"}, "cannot be both h2 and c2h2"),
    ],
)
def test_a_wrong_override_is_named(columns, message):
    with pytest.raises(EvinetError, match=message):
        read("h2,ch4\n1,2\n", columns=columns)


def test_assets_samples_and_other_gases_are_found():
    table = read("Sample ID,Unit,Transformer No,H2,CO,CO2,Age (years)\nS-1,ppm,007,1,300,ND,12\n")
    assert (table.samples, table.assets) == (["S-1"], ["007"])
    assert (table.measurements(0), table.ages.tolist()) == ({"h2": 1, "co": 300, "co2": 0}, [12])


def test_a_column_of_units_is_not_the_asset():
    assert read("Unit,H2\nppm,1\n").assets is None
    assert read("Unit,H2\nT1,1\n").assets == ["T1"]


@pytest.mark.parametrize("unit", ["%", "mg/kg"])
def test_a_column_of_units_must_give_a_unit_that_converts(unit):
    table = read(f"Unit,H2\nppm,1\n{unit},2\n")
    assert table.bad.tolist() == [False, True]
    assert str(table.problems[0]) == f'line 3, column "Unit": "{unit}" is not ppm'
