"""Two threads against one, the time to import and build, and peak memory."""

import argparse
import subprocess
import sys
from functools import partial

import numpy as np

import loglinear as ll

from .harness import seconds
from .ising import TC, torus
from .report import header, row


def in_new_process(timed: str, before: str = "import loglinear as ll") -> tuple[float, float]:
    """Seconds for one statement, and the peak memory of its process in GB (Linux)."""
    code = f"""import time; {before}
start = time.perf_counter(); {timed}
print(time.perf_counter() - start, open("/proc/self/status").read().split("VmHWM:")[1].split()[0])"""
    taken, kilobytes = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    return float(taken), int(kilobytes) * 1024 / 1e9


def run(options: argparse.Namespace) -> None:
    header("job", "measured")
    for side in 1024, 4096:
        draws = 30_000_000_000 // side**2
        job = partial(
            ll.sample, ll.ising(torus(side, side)), draws, temperature=TC, burn_in=0, keep_states=False
        )
        one, two = (seconds(partial(job, threads=threads, progress=False), 2) for threads in (1, 2))
        row(f"two threads on one {side}² lattice, {draws:,} sweeps", f"{one / two:.2f}x one thread")
    sweep = partial(
        ll.sweep, ll.ising(torus(128, 128)), np.linspace(1.5, 3.5, 32), method="gibbs", progress=False
    )
    one, two = (seconds(partial(sweep, sweeps=30_000, threads=threads)) for threads in (1, 2))
    row("two threads on 32 temperatures, 128²", f"{one / two:.2f}x one thread")

    row("`import loglinear`", f"{in_new_process('import loglinear', 'pass')[0]:.2f} s")
    row(
        "building a 4096² Ising model", f"{in_new_process('ll.ising(ll.Grid((4096, 4096)))')[0] * 1e3:.1f} ms"
    )
    for periodic in True, False:
        huge = f"ll.sample(ll.ising(ll.Grid((16384, 16384), {periodic})), 1, temperature=3.0, dtype='int8')"
        taken, peak = in_new_process(huge)
        row(f"one int8 draw of 16384², {'periodic' if periodic else 'open'}", f"{peak:.2f} GB, {taken:.1f} s")
