"""`OrderlessNADE` with its defaults on tables, and on the critical Ising model, whose entropy is known."""

import argparse
from functools import partial

import numpy as np

import loglinear as ll
from loglinear.nade import OrderlessNADE

from .harness import timed
from .needs import require
from .report import header, row

ORDERINGS = 32


def mean(values: np.ndarray, digits: int = 2) -> str:
    return f"{values.mean():.{digits}f} ± {values.std(ddof=1) / len(values) ** 0.5:.{digits}f}"


def ising() -> None:
    grid, heat = ll.Grid((16, 16), periodic=True), ll.physics.critical_temperature()
    model, exact = ll.ising(grid), ll.physics.kaufman(grid.shape, heat)
    states = ll.sample(model, 21_000, temperature=heat, method="swendsen-wang", thin=8, seed=0).states[0]
    nade, test = OrderlessNADE(grid, (-1, 1), seed=0), states[20_000:]
    taken = timed(partial(nade.fit, states[:20_000], epochs=5))[1]
    entropy = exact.log_partition / grid.size + exact.energy / heat
    # Taking each state's exact log-probability away leaves far less scatter.
    excess = (-model.energy(test) / heat - exact.log_partition - nade.log_likelihood(test)) / grid.size
    header("16² at Tc", "seconds", "exact entropy per spin", "cross-entropy", "% above")
    row(
        "5 epochs of 20,000", taken, f"{entropy:.4f}", mean(entropy + excess, 4), mean(100 * excess / entropy)
    )


def run(options: argparse.Namespace) -> None:
    ising()
    require(data=options)
    header("table", "seconds", "one ordering", f"ensemble of {ORDERINGS}")
    for name in "dna", "nltcs":
        train, valid, test = (
            np.loadtxt(options.data / "density" / f"{name}.{part}.data.gz", int, delimiter=",")
            for part in ("train", "valid", "test")
        )
        nade = OrderlessNADE(train.shape[1], 2, seed=0)
        taken = timed(partial(nade.fit, train, valid))[1]
        row(name, taken, *(mean(nade.log_likelihood(test, n)) for n in (1, ORDERINGS)))
