import numpy as np
import scipy.optimize  # noqa: F401 - loads SciPy's pool of threads, so that the test can widen it too
from threadpoolctl import threadpool_info, threadpool_limits

from evinet.learn.optimising import minimise


def threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_a_search_runs_on_one_thread_and_leaves_the_callers_threads_as_they_were():
    seen = set()

    def distance(point):
        seen.update(threads())
        return ((point - 3) ** 2).sum(), 2 * (point - 3)

    with threadpool_limits(2):
        np.testing.assert_allclose(minimise(distance, np.zeros(2)), [3, 3], atol=1e-6)
        assert (seen, threads()) == ({1}, {2})
