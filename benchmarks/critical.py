"""Critical temperatures from Binder crossings, with the default settings and all cores."""

import argparse
import time

import numpy as np

import loglinear as ll

from .ising import torus
from .report import header, row

TRIANGULAR = [(1, 0), (0, 1), (1, 1)]
CASES = {
    "square": (lambda side: ll.ising(torus(side, side)), (16, 32, 64), 2.26919),
    "triangular": (lambda side: ll.ising(torus(side, side, offsets=TRIANGULAR)), (16, 32, 64), 3.64096),
    "cubic": (lambda side: ll.ising(torus(side, side, side)), (8, 16, 32), 4.5115),
    "three-state Potts": (lambda side: ll.potts(torus(side, side), 3), (16, 32, 64), 0.99497),
}


def run(options: argparse.Namespace) -> None:
    header("model", "sizes", "known Tc", "found, seed 0", "worst of 3 seeds: in errors", "in %", "seconds")
    for name, (build, sizes, known) in CASES.items():
        found, times, temperatures = [], [], np.linspace(0.7, 1.5, 16) * round(known, 1)
        for seed in range(3):
            start = time.perf_counter()
            found.append(
                ll.physics.finite_size_scaling(
                    build, sizes, temperatures, seed=seed, progress=False
                ).critical_temperature
            )
            times.append(time.perf_counter() - start)
        misses = np.array(
            [(abs(each.value - known) / each.error, 100 * abs(each.value / known - 1)) for each in found]
        )
        row(
            name,
            ", ".join(map(str, sizes)),
            str(known),
            found[0],
            *(f"{each:.2g}" for each in misses.max(axis=0)),
            max(times),
        )
