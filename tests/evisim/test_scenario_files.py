import pytest

from evinet.errors import EvinetError
from evinet.gas import GASES
from evisim.scenarios import built_in, check_options, load_scenario, parse_scenario, varied
from evisim.world import build_world
from tests import released

ONE = '[[transformer]]\nname = "a"\n'


@pytest.mark.parametrize("name", built_in())
def test_every_built_in_scenario_builds(name):
    scenario = load_scenario(name)
    assert scenario.description
    assert build_world(scenario, 0, GASES).readings > 1000


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("days = -3\n" + ONE, "days = -3: should be a number from 0.01 to 18250"),
        ("days = nan\n" + ONE, "days = NaN: should be a number"),
        ('days = "30"\n' + ONE, 'days = "30": should be a number'),
        (
            "dais = 3\n" + ONE,
            "dais = 3: unknown key (did you mean days?); allowed here: version, description,",
        ),
        ('start = "soon"\n' + ONE, 'start = "soon": should be a date'),
        ("[links]\nloss = 20\n" + ONE, "links.loss = 20: should be a number from 0 to 1"),
        ("[nodes]\ncount = true\n" + ONE, "nodes.count = true: should be a number from 1 to 64"),
        ("[nodes]\ncount = 2.5\n" + ONE, "nodes.count = 2.5: should be a whole number"),
        ('[nodes]\ngases = "h2"\n' + ONE, 'nodes.gases = "h2": should be a list such as'),
        ('[nodes]\ngases = ["h3"]\n' + ONE, 'nodes.gases of transformer a: "h3" should be one of h2, ch4,'),
        ("[nodes.detection_limit_ppm]\nh2 = -1\n" + ONE, "nodes.detection_limit_ppm.h2 = -1: should be a"),
        ("", "transformer: this key is required"),
        ('[transformer]\nname = "a"', 'transformer = {"name": "a"}: should be a list'),
        (ONE + ONE, 'transformer[2].name = "a": should differ'),
        ('[[transformer]]\nname = "a/b"', 'transformer[1].name = "a/b": should be 1 to 36 of'),
        (ONE + 'faults = [{day = 1, class = "T4"}]', "faults[1].class = \"T4\": should be 'PD', 'D1',"),
        (ONE + "faults = [{day = 1}]", "transformer[1].faults[1].class: this key is required"),
        (ONE + 'faults = [{day = [9, 2], class = "T1"}]', "day = [9, 2]: should be a number from 0 to"),
        (ONE + 'faults = [{day = 400, class = "T1"}]', "faults[1].day = 400: should be before the scenario"),
        (ONE + "repairs = [1, 400]", "repairs[2] = 400: should be before the scenario ends, on day 365"),
        (ONE + "outages = [{day = 1, node = 4}]", "outages[1].node = 4: should be from 1 to 3"),
        (ONE + 'log = "x.csv"\nload = 1', "transformer[1].load = 1: cannot stand beside log"),
        (ONE + "usual_ppm = {H2 = 5}", "usual_ppm.H2 = 5: unknown gas; allowed here: h2, ch4,"),
        (ONE + "log = 3", "transformer[1].log = 3: should be a file's path"),
        (ONE + "count = 6000", "39,420,000 readings; at most 5,000,000"),
        ("days = \n", "not valid TOML: Invalid value (at line 2"),
        ("days = " + "[" * 5000, "not valid TOML"),
    ],
    ids=lambda value: value[:40],
)
def test_a_mistake_names_the_key_the_value_and_what_is_allowed(text, message):
    with pytest.raises(EvinetError) as raised:
        build_world(parse_scenario("version = 1\n" + text), 0, GASES)
    assert message in str(raised.value)
    assert "\n" not in str(raised.value)


def test_a_scenario_of_the_release_opens_unchanged(tmp_path):
    released.unpack(tmp_path)
    oils = build_world(load_scenario(tmp_path / "scenario.toml"), 0, GASES).oils
    assert [oil.true_class(239) for oil in oils.values()] == ["D2", "T3", "Normal", "Normal", "Normal"]
    assert oils["repaired"].episodes == [(40, 100, 101, ("T2",))]


def test_the_version_is_checked_before_any_key():
    with pytest.raises(EvinetError, match="version = 2: this evinet reads only version = 1"):
        parse_scenario("version = 2\nnew_key = 1")
    with pytest.raises(EvinetError, match="begin the file with version = 1"):
        parse_scenario(ONE)


def test_a_file_saved_by_notepad_reads_the_same(tmp_path):
    text = built_in()["substation"].read_text()
    (tmp_path / "a.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert load_scenario(tmp_path / "a.toml") == load_scenario("substation")


@pytest.mark.parametrize(
    ("content", "message"),
    [("version = 1".encode("utf-16"), "save it as UTF-8"), (b"#" * 1_000_001, "at most 1,000,000 bytes")],
    ids=["utf-16", "huge"],
)
def test_an_unreadable_file_is_refused(tmp_path, content, message):
    (tmp_path / "a.toml").write_bytes(content)
    with pytest.raises(EvinetError, match=message):
        load_scenario(tmp_path / "a.toml")


def test_an_unknown_name_lists_the_built_in_scenarios():
    with pytest.raises(EvinetError, match="bad-links, bad-sensors"):
        load_scenario("sub-station")


def test_a_transformer_overlays_the_node_settings_and_options_overlay_both():
    scenario = parse_scenario("version = 1\n[nodes]\nnoise = 0.3\ncount = 5\n" + ONE + "nodes = {count = 3}")
    nodes = scenario.nodes_of(scenario.transformers[0])
    assert (nodes.count, nodes.noise) == (3, 0.3)
    changed = varied(scenario, check_options(count=None, noise=0.0))
    nodes = changed.nodes_of(changed.transformers[0])
    assert (nodes.count, nodes.noise) == (3, 0.0)


def test_an_option_out_of_range_is_named_as_the_option():
    with pytest.raises(EvinetError, match=r"^--nodes 0: should be a number from 1 to 64$"):
        check_options(count=0)
