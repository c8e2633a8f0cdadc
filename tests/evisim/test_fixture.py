import subprocess
import sys

import pytest

from evinet.errors import EvinetError
from evinode.sensors import Driver


class Probe(Driver):
    def start(self):
        from machine import ADC

        self.adc = ADC(self.entry["pin"])

    async def measure(self, feature):
        return self.adc.read_uv() / 1000


def test_a_driver_reads_the_mock_machine_and_its_value_is_diagnosed(simulator):
    simulator.machine.ADC.return_value.read_uv.return_value = 2_500_000
    result = simulator.driver(Probe, measures=["h2"], pin=34)
    simulator.machine.ADC.assert_called_once_with(34)
    assert (result["readings"]["h2"], result["readings"]["ch4"], result["problem"]) == (2500, None, None)
    assert result["condition"] == "act"


def test_a_driver_may_measure_a_channel_that_the_model_does_not_read(simulator):
    simulator.machine.ADC.return_value.read_uv.return_value = 2_500_000
    result = simulator.driver(Probe, measures=["co"], pin=34)
    assert (result["readings"]["co"], result["findings"]) == (2500, ["paper"])


def test_a_failing_driver_measures_nothing(simulator):
    simulator.machine.ADC.return_value.read_uv.side_effect = OSError("loose wire")
    result = simulator.driver(Probe, measures=["h2"], pin=34)
    assert (result["condition"], result["errors"], result["problem"]) == (None, 1, "h2: loose wire")


def test_a_misspelt_feature_is_refused(simulator):
    with pytest.raises(EvinetError, match="no feature 'H2'"):
        simulator.cases([{"H2": 5}])


def test_the_plugin_costs_other_projects_no_heavy_import():
    code = (
        "import sys, evisim.pytest_plugin; sys.exit(bool({'numpy', 'evinet', 'asyncio'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
