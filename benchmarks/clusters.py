"""Cluster updates of the critical Ising model, on one thread."""

import argparse
import time
from functools import partial

import numpy as np

import loglinear as ll

from .comparison import versus
from .harness import one_core
from .ising import sampling_rate, torus
from .needs import describe_unusable_peer
from .peers import mcising_rate
from .peers_python import run_in_worker
from .report import NOT_TIMED, header, row
from .worker_peers import record_mcising_magnetization

TC = 2.269185


def mcising_time_to_one_percent(algorithm: str, sweeps: int, interval: int) -> float:
    """From one long run by the square-root law, with our error analysis and no burn-in charged."""
    magnetization, taken = run_in_worker(record_mcising_magnetization, 128, TC, algorithm, sweeps, interval)
    size = np.abs(magnetization)
    size = size[len(size) // 20 :]
    variance = ll.analysis.estimate((size - size.mean()) ** 2)
    return 0.95 * taken * (variance.error / variance.value / 0.01) ** 2


@one_core()
def run(options: argparse.Namespace) -> None:
    header("work", "loglinear", "peers", "ratio")
    ours = sampling_rate(ll.ising(torus(256, 256)), TC, method="swendsen-wang")
    versus(
        "Swendsen-Wang, 256², updates per ns",
        ours,
        {"mcising": partial(mcising_rate, 256, TC, algorithm="swendsen_wang")},
    )

    times = []
    for seed in range(5):
        start = time.perf_counter()
        ll.sweep(
            ll.ising(torus(128, 128)),
            [TC],
            target_error={"susceptibility": 0.01},
            seed=seed,
            threads=1,
            progress=False,
        )
        times.append(time.perf_counter() - start)
    work = "seconds to a 1% error on the susceptibility, 128²"
    ours = float(np.mean(times[1:]))
    if reason := describe_unusable_peer("mcising"):
        return row(work, ours, f"{NOT_TIMED}: {reason}", "")
    runs = {"wolff": (120_000, 2), "swendsen_wang": (40_000, 1)}
    theirs = {name: mcising_time_to_one_percent(name, *lengths) for name, lengths in runs.items()}
    row(
        work,
        ours,
        ", ".join(f"mcising {name} {each:.3g}" for name, each in theirs.items()),
        f"{min(theirs.values()) / ours:.1f}x",
    )
