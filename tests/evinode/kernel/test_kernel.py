import numpy as np
import pytest

from evinet.model import compiled_kernel, load_model
from evinet.model.checking import TOLERANCE, largest_difference, run_kernel
from evinet.tables import read_table
from evinode.kernel import Kernel
from tests.support.kernels import Int32, range_checked_kernel, under_micropython
from tests.support.models import fitted

EXTREMES = [0.0, -0.0, 1e-44, 1e-30, 1e-3, 1e6, 1e12, 3.4e38, -1.0, -3.4e38, np.inf, np.nan]


def gases(rows, seed=0):
    random = np.random.default_rng(seed)
    values = np.exp(random.normal(3, 2, (rows, 1)) + random.normal(0, 1.5, (rows, 5)))
    return np.where(random.random(values.shape) < 0.1, 0, values)


def with_gaps(values):
    return np.where(np.random.default_rng(1).random(values.shape) < 0.3, np.nan, values)


def example(name):
    model, values = (load_model(), gases(200)) if name == "gas" else fitted(name)
    return model, np.vstack([values, with_gaps(values)]).astype(np.float32).astype(float)


MODELS = ["gas", "iris", "wine", "largest", "odd units"]


@pytest.mark.parametrize("name", MODELS)
def test_micropython_steps_with_the_heap_locked_and_agrees_with_the_float_model(name, micropython, tmp_path):
    model, values = example(name)
    words, _ = under_micropython(micropython, model, values, tmp_path)
    node, host = model.decode(words[:, :-1], words[:, -1]), model.evidence(values)
    assert largest_difference(node, host) < TOLERANCE
    assert np.abs(node.novelty - host.novelty).max() < 0.01


def test_the_node_agrees_with_the_host_on_every_real_case(dga, micropython, tmp_path):
    model, values = load_model(), read_table(dga / "cases.csv").values
    words, _ = under_micropython(micropython, model, values, tmp_path)
    assert largest_difference(model.decode(words[:, :-1], words[:, -1]), model.evidence(values)) < TOLERANCE


@pytest.mark.parametrize("name", MODELS)
def test_no_value_leaves_32_bits_and_both_runtimes_give_the_same_bits(name, micropython, tmp_path):
    model, values = example(name)
    random = np.random.default_rng(2)
    ordinary = values[random.choice(len(values), 30)]
    wild = np.where(random.random(ordinary.shape) < 0.5, random.choice(EXTREMES, ordinary.shape), ordinary)
    values = np.vstack([ordinary[:12], wild, np.repeat(EXTREMES, values.shape[1]).reshape(len(EXTREMES), -1)])
    checked = run_kernel(model, range_checked_kernel(model.node_tables()), values)
    words, _ = under_micropython(micropython, model, values, tmp_path)
    real = model.decode(words[:, :-1], words[:, -1])
    assert largest_difference(checked, real) == 0
    assert np.array_equal(checked.novelty, real.novelty)


@pytest.mark.parametrize(
    "overflow", [lambda x: x * x, lambda x: 1 << x, lambda x: x << 15, lambda x: -(2**31) - x]
)
def test_the_checked_integer_catches_overflow(overflow):
    with pytest.raises(OverflowError):
        overflow(Int32(65536))


def test_the_kernel_compiled_by_numba_gives_the_same_bits():
    model, values = example("gas")
    plain, compiled = (
        run_kernel(model, make(model.node_tables()), values[::8]) for make in (Kernel, compiled_kernel)
    )
    assert largest_difference(plain, compiled) == 0


def test_nothing_measured_gives_ignorance():
    model = load_model()
    evidence = run_kernel(model, Kernel(model.node_tables()), np.full((1, 5), np.nan))
    assert model.named_masses(evidence) == [{"|".join(model.frame): 1.0}]


@pytest.mark.parametrize("name", MODELS)
def test_the_kernels_words_are_a_mass_function_and_are_decoded_unchanged(name, micropython, tmp_path):
    model, values = example(name)
    output, _ = under_micropython(micropython, model, values, tmp_path)
    words = output[:, :-1].astype(int)
    sets, masses = words[:, 0::2], words[:, 1::2]
    assert (masses.sum(axis=1) == 50_000).all()
    assert (sets[:, -1] == 2 ** len(model.frame) - 1).all()
    assert ((sets[:, :-1] > 0) == (masses[:, :-1] > 0)).all()
    assert (np.diff(masses[:, :-1]) <= 0).all()
    assert np.array_equal(model.decode(words, output[:, -1]).words, words)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda tables: b"", "not a model"),
        (lambda tables: tables * 3, "not a model"),
        (lambda tables: tables[:-2], "damaged"),
        (lambda tables: tables[:5] + bytes([tables[5] ^ 1]) + tables[6:], "damaged"),
        (lambda tables: tables[:3] + b"\x09" + tables[4:], "unknown version 9"),
    ],
)
def test_damaged_tables_are_refused(damage, cause):
    with pytest.raises(ValueError, match=cause):
        Kernel(damage(load_model().node_tables()))
