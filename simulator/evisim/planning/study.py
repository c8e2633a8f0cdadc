"""Running every design under every seed, on all cores."""

import multiprocessing
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from typing import NamedTuple

from evinet.errors import EvinetError
from evinet.model import Model
from evisim.planning.designs import Design
from evisim.planning.estimates import Figures, RunResult, figures
from evisim.scenarios import Scenario
from evisim.simulation import OnProgress, run_scenario


class _Job(NamedTuple):
    scenario: Scenario
    seed: int
    rule: str


class Result(NamedTuple):
    design: Design
    name: str
    runs: list[RunResult]
    figures: Figures

    @property
    def delays_days(self) -> list[float]:
        return sorted(delay for run in self.runs for delay in run.delays_days)


def study(
    scenario: Scenario,
    model: Model,
    designs: Sequence[Design],
    seeds: Sequence[int],
    processes: int | None = None,
    progress: OnProgress = lambda _: None,
) -> list[Result]:
    """All designs meet the same faults under each seed. The number of `processes` changes no result."""
    for transformer in scenario.transformers:
        if transformer.log:
            raise EvinetError(
                f"transformer {transformer.name} is a log, whose faults are unknown; a plan needs them"
            )
    variants = [(design.applied_to(scenario), design.rule) for design in designs]
    jobs = [_Job(variant, seed, rule) for seed in seeds for variant, rule in variants]
    runs = []
    progress(0)
    with closing(_run_all(model, jobs, min(processes or os.cpu_count() or 1, len(jobs)))) as finished:
        for run in finished:
            runs.append(run)
            progress(len(runs) / len(jobs))
    each = [runs[place :: len(designs)] for place in range(len(designs))]
    return [Result(d, d.name(), own, figures(own)) for d, own in zip(designs, each, strict=True)]


def _run_one(model: Model, jobs_in_this_process: int, job: _Job) -> RunResult:
    outcomes = run_scenario(job.scenario, model, job.seed, job.rule, runs=jobs_in_this_process)
    return RunResult.of(list(outcomes.values()), job.scenario.days)


def _run_all(model: Model, jobs: list[_Job], processes: int) -> Generator[RunResult, None, None]:
    if processes == 1:
        yield from map(partial(_run_one, model, len(jobs)), jobs)
        return
    # The workers' sites lie in a folder of ours, so that killing the workers leaves nothing behind.
    with tempfile.TemporaryDirectory(prefix="evinet-") as folder:
        others = multiprocessing.active_children()
        pool = ProcessPoolExecutor(
            processes, multiprocessing.get_context("spawn"), _prepare_worker, (folder,)
        )
        try:
            with _ctrl_c_held():
                finished = pool.map(partial(_run_one, model, len(jobs) // processes), jobs)
            yield from finished
        finally:
            for worker in set(multiprocessing.active_children()).difference(others):
                worker.kill()
            pool.shutdown(cancel_futures=True)


@contextmanager
def _ctrl_c_held() -> Iterator[None]:
    """Hold Ctrl-C back. A worker that starts meanwhile inherits that, so its imports are safe."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _prepare_worker(folder: str) -> None:
    """Leave Ctrl-C to the parent, and end with it even if it is killed outright."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    tempfile.tempdir = folder
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
