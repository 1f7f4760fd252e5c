"""Timing. The interpreter of `--peers-python` imports this module too."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

Job = Callable[[], object]


@contextmanager
def one_core() -> Iterator[None]:
    """Hold this thread and its child threads and processes to one core, whatever a peer's settings say."""
    if not hasattr(os, "sched_setaffinity"):
        yield
        return
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def seconds(job: Job, repeats: int = 3) -> float:
    """The best of several runs, after one that compiles and warms the caches."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times[1:])


def timed(job: Job) -> tuple[Any, float]:
    """The result of one run, and its seconds."""
    start = time.perf_counter()
    return job(), time.perf_counter() - start


def rate(make_job: Callable[[int], Job], updates_per_sweep: int, least: float = 0.3) -> float:
    """Site updates per nanosecond, with enough sweeps to take about `least` seconds."""
    sweeps = 4
    while (taken := seconds(make_job(sweeps), repeats=1)) < least / 3:
        sweeps *= 4
    sweeps = max(4, int(sweeps * least / taken))
    return sweeps * updates_per_sweep / seconds(make_job(sweeps)) / 1e9
