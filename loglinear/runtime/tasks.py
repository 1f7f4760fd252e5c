"""Independent tasks, on this process's threads or on an executor, with their results checkpointed."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

from .checkpoints import Checkpoint
from .checks import brief
from .kernel_cache import describe_cpu
from .progress import Progress, progress_bar
from .threads import Workers

type Task = Callable[["Context"], Any]  # It must pickle, and must not return None.

type _Finish = Callable[[int, Any], None]
_MOST_SENT = 4096  # Tasks that an executor has at once.


@dataclass(frozen=True)
class Context:
    """Where a run takes place. None of it changes a result."""

    workers: Workers
    progress: Progress
    checkpoint: Checkpoint
    executor: Executor | None = None
    remote_threads: int = 1

    def run(self, tasks: Iterable[Task], count: int) -> list[Any]:
        """The results of `count` tasks, in order. They are taken from `tasks` only a little ahead."""
        calls = [self.checkpoint.next_call() for _ in range(count)]
        results = [call.result for call in calls]
        left = sum(result is None for result in results)
        waiting = ((number, task) for number, task in enumerate(tasks) if results[number] is None)

        def finish(number: int, result: Any) -> None:
            results[number] = result
            calls[number].finish(result)

        at_once = min(left, self.workers.count)
        if self.executor:
            self._run_remotely(self.executor, waiting, left, finish)
        elif at_once <= 1:
            for number, task in waiting:
                finish(number, task(replace(self, checkpoint=calls[number])))
        else:
            threads, progress = self.workers.count // at_once, self.progress.stoppable()
            jobs = ((n, partial(_run_task, task, threads, progress, calls[n])) for n, task in waiting)
            with ThreadPoolExecutor(at_once, "loglinear") as pool:
                self._feed(pool, jobs, at_once + 1, finish, progress)
        return results

    def _run_remotely(
        self, executor: Executor, tasks: Iterator[tuple[int, Task]], count: int, finish: _Finish
    ) -> None:
        def finish_and_tick(number: int, result: Any) -> None:
            finish(number, result)
            self.progress.tick(1)

        self.progress.expect(count)
        stopper = Progress()  # Only threads of this process will see it stop.
        jobs = ((number, partial(_run_task, task, self.remote_threads, stopper)) for number, task in tasks)
        try:
            # A standard pool cannot cancel what it has queued, so it gets no more than it can run.
            self._feed(
                executor, jobs, getattr(executor, "_max_workers", _MOST_SENT), finish_and_tick, stopper
            )
        except CancelledError:
            raise ConnectionError("the executor dropped its tasks, as when a cluster is lost") from None

    def _feed(
        self, pool: Executor, jobs: Iterator[tuple[int, Any]], most: int, finish: _Finish, stopper: Progress
    ) -> None:
        """Keep up to `most` jobs in the pool until all are done, or one fails."""
        running: dict[Future[Any], int] = {}
        done: SimpleQueue[Future[Any]] = SimpleQueue()

        def collect(until: int) -> None:
            while len(running) > until or not done.empty():
                with suppress(Empty):
                    future = done.get(timeout=0.1)
                    finish(running.pop(future), future.result())
                self.checkpoint.flush_if_due()

        try:
            for number, job in jobs:
                running[future := pool.submit(job)] = number
                future.add_done_callback(done.put)
                collect(until=most - 1)
            collect(until=0)
        finally:
            stopper.stop()
            for future in running:
                future.cancel()


@contextmanager
def running(
    title: str, checkpoint: Checkpoint, executor: Any, threads: int | None, progress: bool | None
) -> Iterator[Context]:
    """`executor` may also be a Dask client. There, `threads` is for each task, and is 1 by default."""
    executor = executor.get_executor(pure=False) if hasattr(executor, "get_executor") else executor
    checkpoint.set_cpu(describe_cpu())
    with (
        Workers(threads) as workers,
        progress_bar(progress, 0, title, "tasks" if executor else "sweeps") as bar,
    ):
        yield Context(workers, bar, checkpoint, executor, 1 if threads is None else workers.count)


def require_executor(executor: Any) -> None:
    if not (executor is None or isinstance(executor, Executor) or hasattr(executor, "get_executor")):
        raise TypeError(
            f"executor must be a concurrent.futures.Executor or a Dask client, got {brief(executor)}"
        )


def _run_task(task: Task, threads: int, progress: Progress, call: Checkpoint | None = None) -> Any:
    with Workers(threads) as workers:
        return task(Context(workers, progress, call or Checkpoint()))
