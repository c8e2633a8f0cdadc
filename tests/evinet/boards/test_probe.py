import json

import pytest

from tests.support.modbus_devices import OPT100_PPM, dead_address, opt100, serial_port, tcp_monitor


def test_each_channel_stands_beside_its_registers_and_nothing_is_stored(evinet, tmp_path):
    with tcp_monitor(opt100()) as address:
        done = evinet("probe", "opt100", f"address={address}")
    assert (done.code, done.err) == (0, "")
    rows = [line.split() for line in done.out.splitlines()]
    assert done.out.startswith(f"Read unit 240 at {address}, low word first\n")
    assert ["H2", "230.75", "ppm", "34", "C000", "4366"] in rows
    assert ["Status", "201", "02D2", "4996"] in rows
    assert list(tmp_path.iterdir()) == []


def test_a_stopped_monitor_still_shows_its_registers(evinet):
    with serial_port(opt100(stopped=1)) as port:
        done = evinet("probe", "--sensor", f"opt100 port={port}")
    assert (done.code, done.err) == (1, "error: the device reports: stopped\n")
    assert "H2 - ppm 34 C000 4366 the device reports: stopped" in " ".join(done.out.split())


def test_a_plant_file_is_read_whole_or_by_node(evinet, tmp_path):
    node = '[[nodes]]\nnode = "{}"\nasset = "T1"\n[[nodes.sensors]]\ntype = "opt100"\naddress = "{}"\n'
    with tcp_monitor(opt100()) as address, dead_address() as dead:
        (tmp_path / "plant.toml").write_text(node.format("m1", dead) + node.format("m2", address))
        whole = evinet("probe", "plant.toml")
        one = evinet("probe", "plant.toml", "--node", "m2", "--format", "json")
    assert (whole.code, whole.err) == (1, f"error: m1: cannot connect to {dead}; check the address\n")
    assert whole.out.startswith("m2: unit 240")
    assert {row["channel"]: row["value"] for row in map(json.loads, one.out.splitlines())} == OPT100_PPM
    assert one.code == 0


@pytest.mark.parametrize(
    ("sensor", "message"),
    [
        (
            "modbus unit=240 registers.h2=100",
            "h2: unit 240 refuses registers 100 to 101 (Modbus exception 2)",
        ),
        ("opt100 unit=9", "unit 9"),
        ("opt100 adress=1", "adress is not a setting"),
        ("demo", "address is not a setting"),
    ],
)
def test_a_wrong_map_or_unit_gets_one_line(evinet, sensor, message):
    with tcp_monitor(opt100()) as address:
        done = evinet("probe", f"{sensor} address={address}")
    assert (done.code, done.out, done.err.count("\n")) == (1, "", 1)
    assert message in done.err
