import numpy as np
import pytest

from evinet.gas import StatusContext, zone_names

DAY = 86400.0


def statuses(values, days=None, units=None, **columns):
    known = {name: np.full(len(values), float(value)) for name, value in columns.items()}
    history = (np.array(units or [0] * len(values)), DAY * np.array(days)) if days else ()
    return "".join(
        status or "-" for status in zone_names("ieee_c57_104", values, StatusContext(known, *history))
    )


def hydrogen(*levels):
    return [[level, 1, 1, 1, 0] for level in levels]


@pytest.mark.parametrize(
    ("known", "ninetieth", "ninety_fifth"),
    [
        ({}, (40, 20, 15, 50, 2), (90, 50, 40, 100, 7)),
        ({"o2": 21, "n2": 100, "age": 5}, (40, 20, 15, 25, 2), (90, 60, 30, 80, 7)),
        ({"o2": 20, "n2": 100}, (80, 90, 90, 50, 1), (200, 150, 175, 100, 2)),
        ({"o2": 1, "n2": 100, "age": 9}, (75, 45, 30, 20, 1), (200, 100, 70, 40, 2)),
        ({"o2": 1, "n2": 100, "age": 30}, (75, 90, 90, 50, 1), (200, 150, 175, 95, 2)),
        ({"o2": 1, "n2": 100, "age": 31}, (100, 110, 150, 90, 1), (200, 200, 250, 175, 4)),
    ],
)
def test_each_gas_on_and_beside_its_levels(known, ninetieth, ninety_fifth):
    for gas, low, high in zip(np.eye(5), ninetieth, ninety_fifth, strict=True):
        assert statuses([gas * level for level in (low, low + 0.01, high, high + 0.01)], **known) == "1223"


def test_the_carbon_oxides_count_where_they_are_known():
    assert [statuses(hydrogen(5), co=level) for level in (500, 501, 601)] == ["1", "2", "3"]
    assert statuses(hydrogen(5), co2=7001) == "3"


def test_a_missing_gas_can_raise_the_status_but_never_gives_1():
    assert statuses([[5, 1, 1, 1, np.nan], [95, 1, 1, 1, np.nan]]) == "-3"


def test_a_step_counts_within_one_unit_whatever_the_order_of_rows():
    assert statuses(hydrogen(31, 5, 30, 5), days=[10, 0, 10, 0], units=[0, 0, 1, 1]) == "2111"
    assert statuses(hydrogen(5, 31), days=[0, 10], units=[-1, -1]) == "11"


def test_noise_in_acetylene_is_not_a_rise():
    assert statuses([[5, 1, 1, 1, c2h2] for c2h2 in (0.1, 0.6, 0.2, 0.8)], days=[0, 1, 2, 3]) == "1112"


@pytest.mark.parametrize(
    ("levels", "days", "expected"),
    [
        ((5, 11, 17), [0, 183, 365], "113"),  # 12 ppm a year, against 10
        ((5, 9, 13), [0, 183, 365], "111"),
        ((5, 11, 17), [0, 91, 183], "111"),  # 24 a year, against 25 for a short span
        ((5, 12, 19), [0, 91, 183], "113"),
        ((5, 15, 25), [0, 30, 60], "111"),  # too short to give a rate
        ((1, 20, 39), [0, 500, 1000], "111"),  # only two samples within two years
    ],
)
def test_a_rate_needs_three_samples_over_4_to_24_months(levels, days, expected):
    assert statuses(hydrogen(*levels), days=days) == expected
