"""How often 95% intervals hold Kaufman's exact values, over 100 seeds."""

import argparse

import numpy as np

import loglinear as ll

from .ising import torus
from .report import header, row


def run(options: argparse.Namespace) -> None:
    temperatures = [2.0, ll.physics.critical_temperature(), 2.6]
    header("torus", "method", "sweeps", "energy at T = 2, Tc, 2.6", "specific heat", "converged")
    for shape, longest in ((16, 16), 10_000), ((30, 30), 50_000), ((24, 40), 50_000), ((64, 64), 200_000):
        model, exact = ll.ising(torus(*shape)), ll.physics.kaufman(shape, temperatures)
        for method, sweeps in ("gibbs", longest), ("auto", 10_000):
            curves = [
                ll.sweep(model, temperatures, sweeps=sweeps, method=method, seed=seed) for seed in range(100)
            ]
            counts = []
            for name in "energy", "specific_heat":
                estimates = [getattr(curve, name) for curve in curves]
                counts.append(
                    [abs(each.value - getattr(exact, name)) < 1.96 * each.error for each in estimates]
                )
            counts.append([curve.converged for curve in curves])
            cells = (", ".join(map(str, np.sum(each, axis=0))) for each in counts)
            row(f"{shape[0]} × {shape[1]}", method, f"{sweeps:,}", *cells)
