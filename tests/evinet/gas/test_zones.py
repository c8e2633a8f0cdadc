"""Each method against a second, plain statement of its figures, on and beside every edge."""

from fractions import Fraction
from itertools import pairwise, product
from math import cos, inf, nan, radians, sin

import numpy as np
import pytest

from evinet.errors import EvinetError
from evinet.gas import (
    GASES,
    PENTAGONS,
    TRIANGLES,
    ZONE_CLASSES,
    ZONES,
    StatusContext,
    classical,
    duval_baseline,
    zone_names,
)
from evinet.tables import AUTO, read_table


def triangle_1(ch4, c2h4, c2h2):
    if ch4 >= 98:
        return "PD"
    if c2h2 < 4 and c2h4 < 50:
        return "T1" if c2h4 < 20 else "T2"
    if c2h2 < 15 and c2h4 >= 50:
        return "T3"
    if c2h2 >= 13 and c2h4 < 23:
        return "D1"
    return "D2" if c2h2 >= 29 or (c2h2 >= 13 and c2h4 < 40) else "DT"


def triangle_4(h2, ch4, c2h6):
    if c2h6 < 1 and 2 <= ch4 < 15:
        return "PD"
    if c2h6 >= 30 and h2 < 9:
        return "O"
    if c2h6 >= 46:
        return "undetermined"
    return "C" if (ch4 >= 36 and c2h6 < 24) or (h2 < 15 and 24 <= c2h6 < 30) else "S"


def triangle_5(ch4, c2h4, c2h6):
    if c2h4 < 10:
        return "PD" if c2h4 < 1 and 2 <= c2h6 < 15 else "O" if c2h6 < 15 or c2h6 >= 54 else "S"
    if c2h4 < 35:
        return "T2" if c2h6 < 12 else "undetermined" if c2h6 >= 30 else "C"
    return "T3" if c2h6 < 12 or (c2h4 >= 50 and c2h6 < 14) or c2h4 >= 70 or c2h6 >= 30 else "C"


def ppm(gases, columns):
    values = np.zeros((len(columns), 5))
    values[:, [GASES.index(gas) for gas in gases]] = columns
    return values


def inside(polygon, points):
    """By the winding angle, which shares nothing with the product's bands and grids."""
    corners = np.array(polygon, dtype=float) @ [1, 1j] - (points @ [1, 1j])[:, None]
    return abs(np.angle(np.roll(corners, -1, axis=1) / corners).sum(axis=1)) > 3


@pytest.mark.parametrize("scale", [1, 0.01, 733.3])
@pytest.mark.parametrize(
    ("method", "plain"), list(zip(TRIANGLES, [triangle_1, triangle_4, triangle_5], strict=True))
)
def test_a_triangle_on_and_beside_every_whole_percent(method, plain, scale):
    triangle = TRIANGLES[method]
    near = [1000 * whole + step for whole in range(101) for step in (-1, 0, 1)]
    shares = np.array([(a, b, 100_000 - a - b) for a in near for b in near])
    shares = shares[(shares >= 0).all(axis=1)] / 1000
    found = np.array(triangle.zones)[triangle.codes(ppm(triangle.gases, shares * scale))]
    assert found.tolist() == [plain(*point) for point in shares.tolist()]


@pytest.mark.parametrize("method", TRIANGLES)
def test_a_triangle_is_drawn_as_it_decides_without_hole_or_overlap(method):
    triangle = TRIANGLES[method]
    shares = 100 * np.random.default_rng(0).dirichlet([0.6] * 3, 20_000)
    held = np.array([inside(np.array(outline)[:, :2], shares[:, :2]) for _, outline in triangle.outlines])
    assert (held.sum(axis=0) == 1).all()
    drawn = [triangle.outlines[part][0] for part in held.argmax(axis=0)]
    assert drawn == [triangle.zones[code] for code in triangle.codes(ppm(triangle.gases, shares))]
    assert set(drawn) == set(triangle.zones)


@pytest.mark.parametrize("method", PENTAGONS)
def test_every_sample_lies_in_the_one_pentagon_zone_that_is_drawn_there(method):
    pentagon = PENTAGONS[method]
    values = 1000 * np.random.default_rng(0).dirichlet([0.4] * 5, 20_000)
    held = np.array([inside(outline, pentagon.points(values)) for _, outline in pentagon.outlines])
    assert (held.sum(axis=0) == 1).all()
    assert (held.argmax(axis=0) == pentagon.codes(values)).all()
    assert held.any(axis=1).all()


@pytest.mark.parametrize("method", PENTAGONS)
def test_a_pentagon_on_and_beside_every_edge(method):
    pentagon = PENTAGONS[method]
    checked = 0
    for code, (_, outline) in enumerate(pentagon.outlines):
        for start, end in pairwise(np.array([*outline, outline[0]], dtype=float)):
            on = start + np.array([[0.01], [0.37], [0.99]]) * (end - start)
            owner = [0, 1e-6] if start[1] == end[1] else [-1e-6, 0]  # above a level edge, otherwise left
            assert (pentagon.locate(on) == pentagon.locate(on + owner)).all()
            for beside in (on + owner, on - owner):
                own = inside(outline, beside)
                assert (pentagon.locate(beside)[own] == code).all()
                checked += own.sum()
    assert checked == 3 * sum(len(outline) for _, outline in pentagon.outlines)


def test_the_pentagons_point_is_the_area_centroid():
    h2, ch4, c2h6, c2h4, c2h2 = sample = [31, 192, 130, 31, 3]
    axes = zip((h2, c2h6, ch4, c2h4, c2h2), (90, 162, 234, 306, 18), strict=True)
    corners = [100 * gas / sum(sample) * np.array([cos(radians(a)), sin(radians(a))]) for gas, a in axes]
    sides = [(p + q, p[0] * q[1] - q[0] * p[1]) for p, q in pairwise([*corners, corners[0]])]
    centroid = sum(middle * cross for middle, cross in sides) / (3 * sum(cross for _, cross in sides))
    np.testing.assert_allclose(PENTAGONS["duval_pentagon_1"].points(np.array([sample], float))[0], centroid)


def test_any_gases_at_zero_leave_a_pentagon_zone():
    samples = list(product([0, 100], repeat=5))[1:]
    assert None not in zone_names("duval_pentagon_1", samples)
    assert zone_names("duval_pentagon_1", 100 * np.eye(5)).tolist() == ["S", "T1", "S", "T3", "D1"]


def between(low, ratio, high):
    return Fraction(str(low)) <= ratio < (high if high == inf else Fraction(str(high)))


def iec(acetylene, methane, ethylene):
    if between(0, methane, 0.1) and between(0, ethylene, 0.2):
        return "PD"
    if acetylene >= 1 and between(0.1, methane, 0.5) and ethylene >= 1:
        return "D1"
    if between(0.6, acetylene, 2.5) and between(0.1, methane, 1) and ethylene >= 2:
        return "D2"
    if methane < 1:
        return None
    if ethylene < 1:
        return "T1"
    return ("T2" if ethylene < 4 else "T3") if between(0, acetylene, 0.1 if ethylene < 4 else 0.2) else None


def rogers(acetylene, methane, ethylene):
    band = (ethylene >= 1) + (ethylene >= 3)
    if not between(0, acetylene, 0.1):
        return "D2" if acetylene < 3 and between(0.1, methane, 1) and band == 2 else None
    if methane >= 1:
        return (None, "T2", "T3")[band]
    return ("Normal", "T1", None)[band] if between(0.1, methane, 1) else ("PD", None, None)[band]


def around(*edges):
    return [Fraction(str(edge)) * Fraction(step, 1000) for edge in edges for step in (999, 1000, 1001)]


@pytest.mark.parametrize(("method", "plain"), [("iec_60599", iec), ("rogers", rogers)])
def test_a_ratio_method_on_and_beside_every_edge(method, plain):
    ratios = list(product(around(0.1, 0.2, 0.6, 1, 2.5, 3), around(0.1, 0.5, 1), around(0.2, 1, 2, 3, 4)))
    samples = [
        [3, 3 * methane, 7, 7 * ethylene, 7 * ethylene * acetylene] for acetylene, methane, ethylene in ratios
    ]
    expected = [plain(*three) for three in ratios]
    assert zone_names(method, samples).tolist() == expected
    assert set(expected) == {*ZONES[method], None}


def test_doernenburg_on_and_beside_every_edge():
    ratios = list(product(around(0.1, 1), around(0.75), around(0.3), around(0.4)))
    samples = [[900 / a / c, 900 / c, 900 * d, 900 / b, 900] for a, b, c, d in ratios]
    expected = []
    for a, b, c, d in ratios:
        little, much = (
            between(0, c, 0.3) and between(0.4, d, inf),
            between(0.3, c, inf) and between(0, d, 0.4),
        )
        if a >= 1:
            expected.append("thermal" if little and b < 0.75 else None)
        elif between(0.1, a, 1):
            expected.append("arcing" if much and b >= 0.75 else None)
        else:
            expected.append("PD" if little else None)
    assert zone_names("doernenburg", samples).tolist() == expected
    assert set(expected) == {*ZONES["doernenburg"], None}


def test_doernenburg_needs_enough_gas_and_carbon_monoxide_counts():
    assert zone_names("doernenburg", [[50, 200, 70, 100, 0], [50, 200, 70, 101, 0]]).tolist() == [
        None,
        "thermal",
    ]
    co = StatusContext({"co": np.array([350, 351, nan])})
    assert zone_names("doernenburg", [[500, 200, 5, 90, 300]] * 3, co).tolist() == [None, "arcing", None]


def test_a_ratio_over_zero_is_large_and_zero_over_zero_is_unknown():
    assert zone_names("iec_60599", [[10, 50, 0, 90, 0], [10, 50, 0, 0, 0]]).tolist() == ["T3", None]


def test_triangles_4_and_5_speak_only_after_their_zones_of_triangle_1():
    found = classical([[90, 80, 30, 5, 0], [90, 80, 30, 40, 0], [90, 80, 30, 400, 0], [90, 80, 30, 40, 90]])
    assert found["duval_triangle_1"].tolist() == ["T1", "T2", "T3", "D1"]
    assert found["duval_triangle_4"].tolist() == ["C", "C", None, None]
    assert found["duval_triangle_5"].tolist() == [None, "C", "T3", None]


@pytest.mark.parametrize("sample", [[nan] * 5, [0] * 5, [5, nan, nan, nan, nan]])
def test_without_measurements_no_method_speaks(sample):
    assert {*classical(sample).values(), duval_baseline([sample])[0]} == {None}


def test_every_zone_has_its_classes_and_a_wrong_call_is_named():
    assert {zone for zones in ZONES.values() for zone in zones} | {"N", "X1", "X3"} == set(ZONE_CLASSES)
    with pytest.raises(EvinetError, match="shape"):
        classical([1, 2, 3])


def test_duvals_baseline_on_the_real_cases(dga):
    cases = read_table(dga / "cases.csv", label=AUTO)
    right = [found in label for found, label in zip(duval_baseline(cases.values), cases.labels, strict=True)]
    assert np.mean(right) == pytest.approx(0.604, abs=0.0005)
