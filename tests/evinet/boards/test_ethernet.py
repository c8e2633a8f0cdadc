import pytest

from evinet.boards.chips import CHIPS
from evinet.boards.ethernet import BOARDS, Ethernet, StaticAddress
from evinet.errors import EvinetError
from evinode.settings import Settings
from tests.support.node_rig import settings

W5500 = {"phy": "w5500", "sck": 13, "mosi": 11, "miso": 12, "cs": 14, "int": 10}


@pytest.mark.parametrize("board", BOARDS)
def test_a_known_board_suits_the_classic_chip_only_and_keeps_sensors_off_its_pins(board):
    ethernet = Ethernet(board=board)
    ethernet.check(CHIPS["esp32"])
    assert {18, 19, 21, 22, 23, 25, 26, 27} < set(ethernet.pins())
    assert Settings(settings(ethernet=ethernet.node_settings())).ethernet["pins"]["mdio"] == 18
    with pytest.raises(EvinetError, match="use a W5500"):
        ethernet.check(CHIPS["esp32c3"])


def test_the_pins_of_a_controller_on_spi_are_checked_for_the_chip():
    Ethernet(**W5500).check(CHIPS["esp32s3"])
    with pytest.raises(EvinetError, match="wired to the flash"):
        Ethernet(**W5500).check(CHIPS["esp32"])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"board": "other"}, "the known boards are olimex"),
        ({"phy": "LAN8720", "mdc": 23}, "needs the pins mdio"),
        (W5500 | {"mdc": 23}, "has no pin mdc"),
        (W5500 | {"cs": 13}, "two of its wires"),
        ({"board": "wt32-eth01", "power": 19}, "two of its wires"),
    ],
)
def test_wiring_that_cannot_work_is_refused(table, message):
    with pytest.raises(ValueError, match=message):
        Ethernet(**table)


def test_a_static_address_gives_its_netmask_and_asks_the_gateway_for_names():
    given = StaticAddress(address="10.1.2.3/23", gateway="10.1.3.254").node_settings()
    assert given == {
        "address": "10.1.2.3",
        "netmask": "255.255.254.0",
        "gateway": "10.1.3.254",
        "dns": "10.1.3.254",
    }


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"address": "10.0.0.5"}, "as in 10.0.0.5/24"),
        ({"address": "10.0.0.255/24"}, "cannot be a node's address"),
        ({"address": "10.0.0.5/24", "gateway": "10.0.1.1"}, "is not in the network"),
    ],
)
def test_an_address_that_cannot_work_is_refused(table, message):
    with pytest.raises(ValueError, match=message):
        StaticAddress(**table)
