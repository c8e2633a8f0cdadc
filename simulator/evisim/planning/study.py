"""Running every design under every seed, on all cores."""

import multiprocessing
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from evinet.errors import EvinetError
from evinet.model import Model
from evisim.planning.designs import Design
from evisim.planning.estimates import Figures, RunResult, figures
from evisim.scenarios import Scenario
from evisim.simulation import OnProgress, run_seeds

_MOST_SEEDS_AT_ONCE = 8
_MOST_READINGS_AT_ONCE = 100_000  # a job's readings are held in memory
_SHOW_EVERY_S = 0.2

_ShowShares = Callable[[Sequence[float]], None]  # takes the share of each job that is done
_worker = SimpleNamespace()  # in a worker process: `shares_done`, memory that its parent reads


class _Job(NamedTuple):
    """One design under some of the seeds, which run together."""

    design: Design
    scenario: Scenario  # with the design applied
    seeds: Sequence[int]

    @property
    def readings(self) -> float:
        return self.scenario.readings * len(self.seeds)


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
    jobs = [job for design in designs for job in _jobs_of(design, scenario, seeds)]
    # The longest go first, so that no process is left working alone at the end.
    jobs.sort(key=lambda job: -job.readings)
    readings = [job.readings for job in jobs]

    def show(shares_done: Sequence[float]) -> None:
        progress(float(np.average(shares_done, weights=readings)))

    processes = min(processes or os.cpu_count() or 1, len(jobs))
    finished = _run_here(model, jobs, show) if processes == 1 else _run_in_pool(model, jobs, processes, show)
    progress(1)
    runs = {
        (job.design, seed): run
        for job, own in zip(jobs, finished, strict=True)
        for seed, run in zip(job.seeds, own, strict=True)
    }
    by_design = {design: [runs[design, seed] for seed in seeds] for design in designs}
    return [Result(design, design.name(), own, figures(own)) for design, own in by_design.items()]


def _jobs_of(design: Design, scenario: Scenario, seeds: Sequence[int]) -> list[_Job]:
    variant = design.applied_to(scenario)
    at_once = min(_MOST_SEEDS_AT_ONCE, max(1, int(_MOST_READINGS_AT_ONCE / variant.readings)))
    return [_Job(design, variant, seeds[first : first + at_once]) for first in range(0, len(seeds), at_once)]


def _run(model: Model, job: _Job, progress: OnProgress) -> list[RunResult]:
    each = run_seeds(job.scenario, model, job.seeds, job.design.rule, progress)
    return [RunResult.of(outcomes, job.scenario.days) for outcomes in each]


def _run_here(model: Model, jobs: list[_Job], show: _ShowShares) -> list[list[RunResult]]:
    shares_done = [0.0] * len(jobs)

    def note(place: int, share: float) -> None:
        shares_done[place] = share
        show(shares_done)

    return [_run(model, job, partial(note, place)) for place, job in enumerate(jobs)]


def _run_in_pool(model: Model, jobs: list[_Job], processes: int, show: _ShowShares) -> list[list[RunResult]]:
    context = multiprocessing.get_context("spawn")
    shares_done = context.RawArray("d", len(jobs))
    # The workers' sites lie in a folder of ours, so that killing the workers leaves nothing behind.
    with tempfile.TemporaryDirectory(prefix="evinet-") as folder:
        others = multiprocessing.active_children()
        pool = ProcessPoolExecutor(processes, context, _prepare_worker, (folder, shares_done))
        try:
            with _ctrl_c_held():
                futures = [pool.submit(_run_in_worker, model, job, place) for place, job in enumerate(jobs)]
            unfinished = set(futures)
            while unfinished:
                finished, unfinished = wait(unfinished, _SHOW_EVERY_S)
                for future in finished:
                    future.result()  # a worker's error ends the study at once
                show(shares_done[:])
            return [future.result() for future in futures]
        finally:
            for worker in set(multiprocessing.active_children()).difference(others):
                worker.kill()
            pool.shutdown(cancel_futures=True)


def _run_in_worker(model: Model, job: _Job, place: int) -> list[RunResult]:
    return _run(model, job, partial(_worker.shares_done.__setitem__, place))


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


def _prepare_worker(folder: str, shares_done: object) -> None:
    """Leave Ctrl-C to the parent, and end with it even if it is killed outright."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    tempfile.tempdir, _worker.shares_done = folder, shares_done
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
