"""Whose oil each row is, and what the table says about it."""

from datetime import datetime

import pytest

from evinet.assets import Asset
from evinet.errors import EvinetError
from evinet.tables import TableError, match_asset, read_table
from evinode.wire import check_name
from tests.evinet.tables.reading import ARC, INPUTS, read, serious


def test_a_tank_and_its_tap_changer_are_two_assets():
    table = read_table(INPUTS / "tank-and-tap-changer.csv")
    assert table.asset_records == [
        Asset("TX1001", "TX1001"),
        Asset("TX1001-tap-changer", "TX1001 tap changer", compartment="tap_changer"),
    ]
    assert (table.asset_index.tolist(), table.samples) == ([0, 1, 0, 1], [*"1234"])
    assert table.times[2] == datetime(2023, 3, 12)
    assert table.measurements(1) == {
        **{"h2": 900, "ch4": 210, "c2h6": 40, "c2h4": 380, "c2h2": 1900},
        **{"co": 190, "co2": 2100, "o2": 21000, "n2": 61000, "moisture": 16, "oil_temperature": 40},
    }


@pytest.mark.parametrize(
    "text",
    [
        "Transformer,Compartment,H2\nT1,Main tank,1\nT1,OLTC,2\n",
        "Transformer,Compartment,H2\nT1,,1\nT1,Diverter switch,2\n",
        "Transformer,Sampling point,H2\nT1,Bottom,1\nT1,Tap changer,2\n",
        "Transformer,Location,H2\nT1,Main tank,1\nT1,OLTC,2\n",
        "Transformer,Equipment type,Tank,H2\nT1,TRN,MAIN,1\nT1,LTC,MAIN,2\n",
        "Transformer,H2\nT1,1\nT1 OLTC,2\n",
    ],
)
def test_a_tap_changer_however_it_is_marked(text):
    table = read(text)
    assert [asset.compartment for asset in table.asset_records] == ["main_tank", "tap_changer"]
    assert table.assets[0] == "T1" != table.assets[1]


def test_having_a_tap_changer_does_not_make_a_transformer_one():
    table = read(
        "Transformer,Type,Tap changer,H2\nT1,OLTC,yes,1\nT2,DETC,no,1\nT3 with OLTC,,yes,1\noltc,,,1\n"
    )
    assert {asset.compartment for asset in table.asset_records} == {"main_tank"}


def test_a_tap_changer_known_only_by_its_name_is_said_first_and_can_be_denied():
    choice = read("Asset,H2\nT1 OLTC,1\n").notes[0].choices[0]
    assert read("Asset,H2\nT1 OLTC,1\n", **choice.applied_to({})).asset_records[0].compartment == "main_tank"


def test_each_body_of_oil_is_an_asset():
    table = read("Asset,Tank,H2\nT1,MAIN,1\nT1,SEL,2\nT1,DIV,3\nT1,HV bushing,4\nT1,selector,5\n")
    assert table.asset_index.tolist() == [0, 1, 2, 3, 1]
    assert table.assets[1:4] == ["T1 tap changer selector", "T1 tap changer diverter", "T1 HV bushing"]
    assert "HV bushing" in serious(table)[0]


def test_units_of_one_name_in_two_substations_are_two():
    table = read_table(INPUTS / "two-substations.xlsx")
    assert table.assets == ["Harbour T1", "Harbour T1", "Harbour T2", "Mill T1", "Mill T1", "Mill T2"]
    assert [asset.substation for asset in table.asset_records] == ["Harbour", "Harbour", "Mill", "Mill"]


def test_a_substation_written_once_holds_for_its_group():
    table = read("Substation,Unit,H2\nHarbour,T1,1\n,T2,2\nMill,T1,3\n,T2,4\n")
    assert table.assets == ["Harbour T1", "Harbour T2", "Mill T1", "Mill T2"]


def test_a_substation_left_out_once_does_not_split_a_history():
    assert read("Substation,Unit,H2\nMill,T1,1\nMill,T2,2\n,T1,3\n").asset_index.tolist() == [0, 1, 0]


def test_units_that_are_only_numbered_are_named_with_their_substation():
    assert read("Station,Unit No,H2\nMill,1,5\nMill,2,5\n").assets == ["Mill 1", "Mill 2"]


def test_substations_without_an_asset_column_are_offered_as_the_assets():
    text = "Substation,H2\nHarbour,1\nMill,2\n"
    assert read(text).assets is None
    assert read(text, **read(text).notes[0].choices[0].applied_to({})).assets == ["Harbour", "Mill"]


def test_a_number_and_a_name_are_one_asset():
    table = read_table(INPUTS / "number-and-name.xlsx")
    assert (table.assets, table.values[0].tolist()) == (["GT1", "GT2"], ARC)
    assert table.times == [datetime(2023, 1, 5), datetime(2024, 1, 5)]


def test_numbers_tell_apart_units_of_one_name():
    table = read("Asset ID,Asset name,H2\n1,GT,1\n2,GT,2\n1,GT,3\n7,,4\n")
    assert table.assets == ["GT (1)", "GT (2)", "GT (1)", "7"]


def test_two_columns_that_could_name_the_asset_are_a_question():
    with pytest.raises(TableError) as refusal:
        read("Transformer,Equipment,H2\nA,B,1\n")
    choices = refusal.value.notes[0].choices
    assert [read("Transformer,Equipment,H2\nA,B,1\n", **each.applied_to({})).assets for each in choices] == [
        ["A"],
        ["B"],
    ]


def test_case_and_spacing_make_no_new_asset():
    assert read("Asset,H2\nMill T1,1\nMILL  t1 ,2\nMillT1,3\nMill T2,4\n").asset_index.tolist() == [
        0,
        0,
        0,
        1,
    ]


def test_ids_are_distinct_and_fit_for_a_topic():
    names = ["A/1", "A#1", "a+1", "变压器一", "变压器二", "x" * 80, "x" * 81, "..", "-1"]
    ids = [asset.id for asset in read("Asset,H2\n" + "".join(f"{n},1\n" for n in names)).asset_records]
    assert len({check_name(each).lower() for each in ids}) == len(names)


def test_a_name_on_the_first_row_carries_down_with_a_note():
    table = read_table(INPUTS / "name-on-first-row.xlsx")
    assert table.assets == ["TX-1"] * 3 + ["TX-2"] * 2
    assert serious(table) == ["the asset is blank on line 3, line 4; the one above is taken"]


def test_a_name_above_its_group_is_no_sample():
    table = read("Asset,Date,H2\nA,,\n,2023-01-05,1\n,2024-01-05,2\nB,,\n,2024-01-05,3\n")
    assert (table.assets, table.values[:, 0].tolist()) == (["A", "A", "B"], [1, 2, 3])


def test_a_name_is_not_guessed_where_assets_take_turns():
    table = read("Asset,H2\nA,1\nB,1\nA,2\n,900\n")
    assert (table.asset_index.tolist(), serious(table)) == ([0, 1, 0, -1], ["no asset is named on line 5"])


def test_an_assets_record():
    table = read(
        "Asset,Oil type,Preservation,Year of manufacture,Rating (kVA),H2\n"
        "A,FR3,Hermetically sealed,1998,2500,1\nB,Midel 7131,free breathing,2004-06-01,,1\n"
        "C,,,,,1\nD,Askarel,,,,1\n"
    )
    assert table.asset_records[:3] == [
        Asset("A", "A", fluid="natural_ester", sealed=True, year=1998, rating_mva=2.5),
        Asset("B", "B", fluid="synthetic_ester", sealed=False, year=2004),
        Asset("C", "C"),
    ]
    assert ["fluid" in fields for fields in table.asset_fields] == [True, True, False, False]
    assert serious(table) == ['under "Oil type", "Askarel" was not understood']


@pytest.mark.parametrize(
    ("heading", "cell", "fluid"),
    [
        ("Type d'huile", "ester naturel", "natural_ester"),
        ("Isolierflüssigkeit", "natürlicher Ester", "natural_ester"),
        ("Isolieröl", "synthetischer Ester", "synthetic_ester"),
        ("Tipo di olio", "estere naturale", "natural_ester"),
    ],
)
def test_the_fluid_in_other_languages(heading, cell, fluid):
    assert read(f"Asset;{heading};H2\nA;{cell};1\n").asset_records[0].fluid == fluid


@pytest.mark.parametrize("mark", ["ditto", "-do-", "〃", "Same as above"])
def test_a_ditto_mark_is_the_asset_above(mark):
    assert read(f"Asset,H2\nA,1\n{mark},2\nB,3\n").assets == ["A", "A", "B"]


def test_a_fluid_that_is_not_known_is_never_silently_mineral_oil():
    assert "Ester" in serious(read("Asset,Fluid,H2\nA,Ester,1\n"))[0]


def test_an_age_gives_the_year():
    assets = {asset.name: asset for asset in read_table(INPUTS / "textbook.csv").asset_records}
    assert (assets["healthy-aged"].year, assets["ester"].fluid) == (1986, "natural_ester")


def test_without_an_asset_column_rows_keep_their_fluid_but_have_no_asset():
    table = read("Fluid,H2\nmineral,1\nnatural ester,2\n")
    assert table.assets is None
    assert [table.asset_records[index].fluid for index in table.asset_index] == ["mineral", "natural_ester"]


def test_a_form_names_its_asset_above_the_table():
    table = read("Transformer:,T7,Substation:,Mill\nReport date: 2024-06-01\n\nH2,CH4\n1,2\n3,4\n")
    assert (table.asset_records, table.times) == ([Asset("Mill-T7", "T7", "Mill")], None)


@pytest.mark.parametrize(
    "text",
    [
        "Transformer: A\nFluid: FR3\nDate,H2\n2024-01-05,1\n\nTransformer: 7\nDate,H2\n2024-01-05,2\n",
        "Date,H2\nTransformer:,A\n2024-01-05,1\nTransformer:,7\n2024-01-05,2\n",
    ],
)
def test_a_section_for_each_asset(text):
    table = read(text)
    assert (table.assets, table.values[:, 0].tolist()) == (["A", "7"], [1, 2])
    assert table.asset_records[1].fluid == "mineral"


def test_a_files_asset_is_found_among_a_sites():
    harbour, mill = Asset("h1", "Harbour T1", "Harbour"), Asset("m1", "T1", "Mill")
    known = [harbour, mill, Asset("GT2"), Asset("x", "GT2 tap changer", compartment="tap_changer")]
    records = read("Substation,Asset,H2\nharbour,t 1,1\nMill,T1,1\nQuay,T1,1\nQuay,gt2,1\n").asset_records
    assert [match_asset(record, known) for record in records] == [harbour, mill, None, known[2]]
    with pytest.raises(EvinetError, match=r"could be any of .*Harbour.*Mill"):
        match_asset(Asset("T1", "T1"), known)
