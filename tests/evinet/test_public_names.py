import os
import subprocess
import sys

import pytest

import evinet


def run(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(
        command, capture_output=True, text=True, check=True, env=os.environ | environment
    ).stdout


def heavy_libraries_after(code):
    heavy = {"numpy", "numba", "scipy", "sklearn", "pandas"}
    return heavy & set(run(f"import sys, evinet; {code}; print(*sys.modules)").split())


@pytest.mark.parametrize("name", evinet.__all__)
def test_public_name_loads(name):
    assert getattr(evinet, name) is not None
    assert name in dir(evinet)


def test_every_learner_is_public():
    assert set(evinet.learn.__all__) <= set(evinet.__all__)


def test_unknown_name_is_an_attribute_error():
    assert not hasattr(evinet, "abellan")


def test_libraries_load_only_when_they_are_needed():
    assert heavy_libraries_after("pass") == set()
    assert heavy_libraries_after("evinet.belief.er_classes([[1.0]]); evinet.pignistic([0, 1])") == {"numpy"}


SMALL_FUSIONS = """
import sys, numpy as np, evinet
def fusions():
    masses = np.random.default_rng(0).dirichlet(np.ones(8), 3)
    camps = [[0, 1, 1e-200, 0], [0, 1e-200, 1, 0]] * 2
    return [evinet.combine(m, rule).tolist() for m in (masses, camps) for rule in ("dempster", "er")]
plain = fusions()
print("numba" in sys.modules)
evinet.combine(np.full((1000, 2, 8), 1 / 8))
print("numba" in sys.modules, fusions() == plain)
"""


def test_small_fusions_compile_nothing_and_give_the_same_digits_as_compiled_ones():
    assert run(SMALL_FUSIONS).split() == ["False", "True", "True"]


def test_a_second_process_compiles_nothing():
    code = "import evinet; evinet.combine([[0, 1]] * 2000, 'pcr6'); evinet.mic([1, 2], [1, 2])"
    run(code)
    log = run(code, NUMBA_DEBUG_CACHE="1")
    assert "data loaded" in log
    assert "saved" not in log
