"""The settings and the pins that the manual shows are ones that `flash` takes."""

import re

import pytest

from evinet.boards.chips import CHIPS, Use, chip_named
from evinet.boards.settings import load_settings
from evinet.gas import GASES
from tests.support.manual import DOCS, blocks

PAGE = DOCS / "sensors.md"


@pytest.mark.parametrize(
    "text", [text for _, _, text in blocks(PAGE, ["toml"])], ids=lambda text: text.split('"')[1]
)
def test_each_example_is_accepted(tmp_path, text):
    (tmp_path / "node.toml").write_text(text)
    settings = load_settings(tmp_path / "node.toml")
    settings.check(GASES, CHIPS["esp32"])
    assert len(settings.sensors) == 1


def test_the_table_of_pins_is_true():
    rows = re.findall(r"^\| (ESP32\S*) \| (.*) \| .* mV \| (.*) \|$", PAGE.read_text(), re.MULTILINE)
    assert len(rows) == len(CHIPS)
    for name, analog, serial in rows:
        chip, numbers = chip_named(name), list(map(int, re.findall(r"\d+", analog)))
        assert chip.pins(Use.ANALOG) == ([*range(numbers[0], numbers[1] + 1)] if "to" in analog else numbers)
        assert set(map(int, serial.split(","))) <= set(chip.pins(Use.OUTPUT))
