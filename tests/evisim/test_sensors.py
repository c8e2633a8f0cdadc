import numpy as np
import pytest

from evinet.errors import EvinetError
from evisim.sensors import FAILURE_KINDS, HEALTHY_PPM, BrokenNodes, broken_nodes, measure

TRUTH = np.tile([500.0, 300.0, 80.0, np.nan, 40.0], (2000, 1))
MEASURED = [0, 1, 2, 4]


def broken_readings(kind, noise=0.0):
    faults = [BrokenNodes(kind, 2)]
    return measure(TRUTH, 5, noise, faults)[broken_nodes(len(TRUTH), 5, faults, 0) >= 0][:, MEASURED]


def test_without_noise_every_node_reads_the_truth():
    np.testing.assert_array_equal(measure(TRUTH, 3), np.repeat(TRUTH[:, None], 3, axis=1))


def test_noise_is_log_normal_and_independent_for_each_node_and_gas():
    errors = np.log(measure(TRUTH, 3, 0.15) / TRUTH[:, None])[..., MEASURED].reshape(len(TRUTH), -1)
    np.testing.assert_allclose(np.cov(errors.T) / 0.15**2, np.eye(12), atol=0.12)
    assert abs(errors.mean()) < 0.005


@pytest.mark.parametrize("kind", FAILURE_KINDS)
def test_a_fault_changes_exactly_its_nodes_and_measures_no_missing_gas(kind):
    sound, faulty = measure(TRUTH, 5, 0.1, seed=4), measure(TRUTH, 5, 0.1, [BrokenNodes(kind, 2)], seed=4)
    changed = (sound != faulty)[..., MEASURED].any(axis=2)
    assert (changed.sum(axis=1) == 2).all()
    assert changed.mean(axis=0) == pytest.approx(0.4, abs=0.05)
    assert np.isnan(faulty[..., 3]).all()


def test_each_kind_of_fault_does_what_its_name_says():
    truth = TRUTH[0, MEASURED]
    assert (broken_readings("stuck") == np.array(HEALTHY_PPM)[MEASURED]).all()
    assert np.isnan(broken_readings("silent")).all()
    assert np.log(broken_readings("noisy") / truth).std() == pytest.approx(1, abs=0.03)
    for kind, span in (("gain", (0.3, 3)), ("drift", (0.3, 0.8))):
        factors = broken_readings(kind) / truth
        assert (factors.min(), factors.max()) == pytest.approx(span, rel=0.01)


@pytest.mark.parametrize("text", ["melted:1", "stuck:", "stuck:-1", "stuck:two", ":2", "stuck:1:2"])
def test_a_mistyped_fault_lists_the_kinds(text):
    with pytest.raises(EvinetError, match="stuck, gain, drift, noisy, silent"):
        BrokenNodes.parse(text)


def test_more_faults_than_nodes_are_refused():
    with pytest.raises(EvinetError, match="breaks 4 nodes of each asset, which has 3"):
        measure(TRUTH, 3, faults=[BrokenNodes.parse("stuck:3"), BrokenNodes.parse("Gain")])
