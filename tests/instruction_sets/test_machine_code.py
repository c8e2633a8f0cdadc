"""The files that a board gets, run on its instruction set, against the same source under CPython."""

import random
import re
import runpy

import pytest

from evinet.boards.firmware import known_answers
from evinet.model import load_model
from evinode import wire, wire_host
from tests.instruction_sets.builds import INSTRUCTION_SETS
from tests.instruction_sets.emulating import SCRIPTS, EmulatedCore, steps_on_host
from tests.support.models import fitted

NAN, INFINITY = float("nan"), float("inf")
ODD_VALUES = (0.0, -0.0, -5.0, NAN, NAN, INFINITY, -INFINITY, 1e-45, 1e-30, 3e38, 1e9)
MOST_INSTRUCTIONS = 230_000


@pytest.fixture(scope="module")
def cores(tmp_path_factory):
    return {arch: EmulatedCore(arch, tmp_path_factory.mktemp(arch)) for arch in INSTRUCTION_SETS}


def odd_samples(model, count):
    """Values of every size, with gaps, zeros and impossible ones among them."""
    draw = random.Random(1)
    return [
        [
            draw.choice(ODD_VALUES) if draw.random() < 0.3 else 10 ** draw.uniform(-4, 7)
            for _ in model.features
        ]
        for _ in range(count)
    ]


def gas_samples(model, count):
    draw = random.Random(2)
    return [[10 ** draw.uniform(-1, 4) for _ in model.features] for _ in range(count)]


def assert_steps_match(cores, model, samples):
    tables = model.node_tables()
    expected = steps_on_host(tables, samples)
    assert len(set(expected)) > len(samples) / 4  # the samples do tell steps apart
    for arch, core in cores.items():
        assert core.steps(tables, samples)[0] == expected, arch


def test_the_built_in_model_gives_the_hosts_masses_bit_for_bit(cores):
    model = load_model()
    assert_steps_match(cores, model, gas_samples(model, 150) + odd_samples(model, 150))


def test_a_trained_model_gives_the_hosts_masses_bit_for_bit(cores):
    model, values = fitted("odd units")
    assert_steps_match(cores, model, values.tolist() + odd_samples(model, 40))


def test_a_step_keeps_within_its_budget_of_instructions(cores):
    model = load_model()
    samples = gas_samples(model, 100) + odd_samples(model, 100)
    _, instructions = cores["rv32imc"].steps(model.node_tables(), samples)
    assert 10_000 < max(instructions) <= MOST_INSTRUCTIONS


@pytest.mark.parametrize("arch", INSTRUCTION_SETS)
def test_the_self_test_passes(cores, arch):
    core, tables = cores[arch], load_model().node_tables()
    (core.folder / "model.bin").write_bytes(tables)
    (core.folder / "selftest.json").write_bytes(known_answers(tables))
    assert "self-test passed" in core.run("import evinode.selftest\nevinode.selftest.run()")[-1]


@pytest.mark.parametrize("arch", INSTRUCTION_SETS)
def test_the_spool_and_the_wire_give_the_hosts_bytes(cores, arch, capsys):
    script = SCRIPTS / "spool_and_wire.py"
    runpy.run_path(str(script))
    # Compiling for a board folds the constants away, so their values are written into the script.
    source = re.sub(r"\bwire\.([A-Z_]+)\b", lambda name: repr(getattr(wire, name[1])), script.read_text())
    printed = cores[arch].run(source)
    assert printed == capsys.readouterr().out.splitlines()

    payloads = [bytes.fromhex(line.split()[1]) for line in printed if line.startswith("report")]
    reports = [wire_host.decode_report(payload[: -wire.TAG_BYTES]) for payload in payloads]
    records = [record for sent in reports for record in wire_host.decode_records(sent.series, sent.records)]
    assert {2**30 - 1, 2**30, 2**31 - 1, 2**31, 2**32 - 2} <= {record.number for record in records}
    assert all(record.number == record.uptime_ms for record in records)
    assert not any(line.startswith("accepted") for line in printed)
