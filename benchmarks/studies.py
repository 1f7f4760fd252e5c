"""A study on one and two Dask workers, and what checkpoints cost."""

import argparse
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np

import loglinear as ll
from loglinear.runtime.checkpoints import Journal

from .harness import timed
from .needs import require
from .report import header, row


def glass(side: int, rng: np.random.Generator) -> ll.Model:
    grid = ll.Grid((side,) * 3, periodic=True)
    return ll.ising(grid, rng.normal(size=len(grid.edges)))


def study(samples: int, **options: Any) -> Any:
    temperatures = np.linspace(0.8, 2.0, 8)
    return ll.physics.study(
        glass, [4, 6, 8], temperatures, samples=samples, method="tempering", seed=0, **options
    )


def workers() -> None:
    from distributed import Client, LocalCluster

    header("workers", "seconds", "ratio", "same bits")
    runs = []
    for count in 1, 2:
        settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
        with LocalCluster(n_workers=count, **settings) as cluster, Client(cluster) as client:
            study(2, sweeps=100, executor=client)  # So that the workers have loaded the kernels.
            runs.append(timed(partial(study, 54, executor=client)))
        (first, slowest), (last, taken) = runs[0], runs[-1]
        row(
            count,
            taken,
            f"{slowest / taken:.2f}x",
            np.array_equal(first["overlap"].value, last["overlap"].value),
        )


def checkpoints() -> None:
    model = ll.ising(ll.Grid((256, 256), periodic=True))
    states = np.random.default_rng(0).integers(2, size=(2000, 28, 28))
    jobs = {
        "study": partial(study, 18),
        "sweep, 256², 32 temperatures": partial(
            ll.sweep, model, np.linspace(1.5, 3.5, 32), sweeps=4 * 10**5, method="gibbs", seed=0
        ),
        "NADE, 28²": partial(ll.nade.OrderlessNADE((28, 28), 2, seed=0).fit, states, epochs=4),
    }
    header("work", "seconds", "with a checkpoint", "saves", "% of the time in them")
    for name, job in jobs.items():
        saves: list[float] = []

        def timed_save(journal: Journal, save: Any = Journal.save, saves: list[float] = saves) -> None:
            saves.append(timed(partial(save, journal))[1])

        with TemporaryDirectory() as folder, patch.object(Journal, "save", timed_save):
            plain, saving = (timed(partial(job, checkpoint=path))[1] for path in (None, f"{folder}/run.npz"))
        row(name, plain, saving, len(saves), f"{100 * sum(saves) / saving:.2f}")


def run(options: argparse.Namespace) -> None:
    checkpoints()
    require("distributed")
    workers()
