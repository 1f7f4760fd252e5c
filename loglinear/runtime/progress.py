"""Progress bars."""

import sys
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

lazy from tqdm import tqdm


class Progress:
    """Counts sweeps or other steps, on a bar if there is one."""

    def __init__(self, bar: Any = None) -> None:
        self._bar, self._is_stopped = bar, False

    def stoppable(self) -> Progress:
        """Another on the same bar, for other threads."""
        return Progress(self._bar)

    def stop(self) -> None:
        """End the runs that count on it, at their next tick."""
        self._is_stopped = True

    def expect(self, sweeps: int) -> None:
        """Add to the total, when more work turns out to be needed."""
        if self._bar is not None:
            self._bar.total += sweeps

    def tick(self, sweeps: int) -> None:
        if self._is_stopped:
            raise CancelledError
        if self._bar is not None:
            self._bar.update(sweeps)


@contextmanager
def progress_bar(progress: bool | None, total: int, title: str, unit: str = "sweeps") -> Iterator[Progress]:
    """With `progress=None` the bar appears once a run passes a second, on a terminal or in a notebook."""
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not (watched if progress is None else progress):
        yield Progress()
        return
    delay = 0 if progress else 1
    with tqdm(total=total, desc=title, unit=f" {unit}", unit_scale=True, delay=delay, leave=False) as bar:
        yield Progress(bar)
