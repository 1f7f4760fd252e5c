"""Threads that run `nogil` kernels side by side."""

import itertools
import math
import os
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cached_property
from typing import Any, Self

import numpy as np

from .checks import whole_number

MAX_THREADS = 4096


def usable_cores() -> int:
    return os.process_cpu_count() or 1


def even_ranges(work: np.ndarray, share: float) -> list[tuple[int, int]]:
    """Ranges of items with about `share` of the work each. Threads play no part, so sums round alike."""
    count = 2 * int(work.sum() / share / 2)
    if not count:
        return [(0, len(work))]
    cuts = np.searchsorted(np.cumsum(work), np.arange(1, count) * work.sum() / count)
    return list(itertools.pairwise(np.unique([0, *cuts, len(work)]).tolist()))


class Workers:
    """A pool that lives for one call, so that nothing is left to break in a forked process."""

    def __init__(self, threads: int | None) -> None:
        self.count = usable_cores() if threads is None else whole_number("threads", threads, 1, MAX_THREADS)
        self.is_closed = False  # A long job in Python should end when it sees this, as after Ctrl-C.

    @cached_property
    def _pool(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(self.count, thread_name_prefix="loglinear")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.is_closed = True
        if "_pool" in vars(self):
            self._pool.shutdown(cancel_futures=True)

    def map(self, function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
        """Results in order. Only a few are worked out ahead, so memory stays small and Ctrl-C is quick."""
        if self.count == 1 or len(items) == 1:  # Another thread would only add delay.
            yield from map(function, items)
            return
        futures: deque[Future[Any]] = deque()
        for item in items:
            futures.append(self._pool.submit(function, item))
            if len(futures) > self.count + 1:
                yield futures.popleft().result()
        yield from (future.result() for future in futures)

    def run(
        self,
        jobs: Sequence[Callable[[], Any]],
        stop: Callable[[], object] = lambda: None,
        seconds: float = math.inf,
    ) -> list[Any]:
        """Run the jobs on the pool. This thread only waits, so it can `stop` them on Ctrl-C or at a time."""
        deadline = time.perf_counter() + seconds
        try:
            futures = [self._pool.submit(job) for job in jobs]
            while wait(futures, timeout=min(0.1, max(deadline - time.perf_counter(), 0))).not_done:
                if time.perf_counter() >= deadline:
                    stop()
                    deadline = math.inf
            return [future.result() for future in futures]
        except BaseException:
            stop()
            raise
