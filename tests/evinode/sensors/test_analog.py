import pytest

LOOP = {
    "type": "current",
    "measures": "h2",
    "pin": 34,
    "shunt_ohms": 100,
    "calibration": [[4, 0], [20, 5000]],
}


@pytest.mark.parametrize(
    ("milliamps", "ppm"),
    [
        (4, 0),
        (12, 2500),
        (20, 5000),
        (3.8, 0),
        (20.5, 5156.25),
        (0, None),
        (3.6, None),
        (21, None),
        (24, None),
    ],
)
def test_current_loop_follows_namur_ne43(read_sensors, milliamps, ppm):
    [reading] = read_sensors(LOOP, microvolts=[round(milliamps * 100_000)])
    assert reading["values"] == {"h2": ppm}
    assert reading["errors"] == (ppm is None)
    assert reading["saturated"] == (["h2"] if milliamps in (20, 20.5) else [])
    assert reading["events"] == [[34, 3]]


@pytest.mark.parametrize(("volts", "ppm"), [(1, 0), (2, 50), (3, 100), (4, 550), (0.7, None), (5.6, None)])
def test_voltage_follows_a_calibration_of_several_points(read_sensors, volts, ppm):
    sensor = {"type": "voltage", "measures": "c2h2", "pin": 35, "divider": 2.5, "fail_below": 0.8}
    sensor |= {"fail_above": 5.5, "calibration": [[1, 0], [3, 100], [5, 1000]]}
    [reading] = read_sensors(sensor, microvolts=[round(volts * 400_000)])
    assert reading["values"] == {"c2h2": ppm}


def test_spikes_are_ignored_but_a_loose_wire_is_a_failure(read_sensors):
    assert read_sensors(LOOP, microvolts=[1_200_000] * 9 + [3_100_000])[0]["values"] == {"h2": 2500}
    assert read_sensors(LOOP, microvolts=[1_200_000] * 2 + [140_000])[0]["values"] == {"h2": None}


def test_a_loop_calibrated_over_part_of_its_range_saturates_only_at_20_ma(read_sensors):
    partly = LOOP | {"calibration": [[4, 0], [12, 2500]]}
    assert read_sensors(partly, microvolts=[1_600_000])[0]["saturated"] == []
    assert read_sensors(partly, microvolts=[2_030_000])[0]["saturated"] == ["h2"]
    assert read_sensors(partly | {"top": 3000}, microvolts=[1_600_000])[0]["saturated"] == ["h2"]


def test_settings_of_version_1_saturate_at_their_last_point(read_sensors):
    entry = {"driver": "analog", "measures": ["h2"], "pin": 34, "fail_mv": [360, 2100], "floor": 0}
    entry["points"] = [[400, 0], [2000, 5000]]
    assert read_sensors(entries=[entry], microvolts=[1_200_000])[0]["values"] == {"h2": 2500}
    assert read_sensors(entries=[entry], microvolts=[2_050_000])[0]["saturated"] == ["h2"]


@pytest.mark.parametrize("hertz", [50, 60, 49.8])
def test_mains_hum_is_rejected(read_sensors, hertz):
    # 32 mV of hum is 100 ppm at its peak. Each reading starts at another point of its cycle.
    readings = read_sensors(LOOP, microvolts=[1_200_000], hum=[hertz, 32_000], readings=24)
    errors = [abs(reading["values"]["h2"] - 2500) for reading in readings]
    assert 0 < max(errors) < 8
