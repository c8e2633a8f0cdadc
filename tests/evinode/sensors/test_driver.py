import asyncio
import math
from array import array

import pytest

from evinode.sensors import Driver, Saturated, build


def read(driver):
    values = array("f", [7, 7, 7])
    asyncio.run(driver.read(values))
    return [None if math.isnan(value) else value for value in values]


def test_demo_sensor_varies_about_its_values(read_sensors):
    readings = read_sensors({"type": "demo", "values": {"h2": 100}}, readings=5)
    values = {reading["values"]["h2"] for reading in readings}
    assert len(values) > 1
    assert all(95 <= value <= 105 for value in values)
    assert readings[0]["modules"] == ["evinode.sensors.demo"]


@pytest.mark.parametrize("bad", [lambda: 1 / 0, lambda: None, lambda: "12", lambda: math.inf, lambda: 1e39])
def test_whatever_a_driver_does_wrong_costs_one_value(bad):
    class Sensor(Driver):
        async def measure(self, channel):
            return bad() if channel == "a" else 2.5

    driver = Sensor({"measures": ["a", "c"]}, ("a", "b", "c"))
    assert read(driver) == [None, 7, 2.5]
    assert driver.errors == 1
    assert driver.problem.startswith("a: ")


def test_hardware_that_fails_to_start_is_tried_again():
    class Sensor(Driver):
        starts = 0

        def start(self):
            self.starts += 1
            if self.starts == 1:
                raise OSError("no device")

        async def measure(self, channel):
            return 1

    driver = Sensor({"measures": ["b"]}, ("a", "b", "c"))
    assert [read(driver)[1] for _ in range(3)] == [None, 1, 1]
    assert driver.starts == 2


def test_a_saturated_value_is_kept_and_flagged_for_that_reading_alone():
    class Sensor(Driver):
        beyond = True

        async def measure(self, channel):
            if self.beyond and channel == "c":
                raise Saturated(5000)
            return 1

    driver = Sensor({"measures": ["a", "c"]}, ("a", "b", "c"))
    assert (read(driver), driver.saturated, driver.errors) == ([1, 7, 5000], 0b100, 0)
    driver.beyond = False
    assert (read(driver), driver.saturated) == ([1, 7, 1], 0)


def test_only_the_demo_is_made_up():
    entries = [{"driver": name, "measures": []} for name in ("demo", "analog", "modbus")]
    assert [driver.made_up for driver in build(entries, ())] == [True, False, False]


def test_a_channel_that_the_node_lacks_is_refused():
    with pytest.raises(ValueError, match="no channel co2"):
        build([{"driver": "demo", "measures": ["co2"]}], ("h2",))
