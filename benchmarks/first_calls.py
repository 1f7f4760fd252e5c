"""Every verb and command on a small input in a new process: with nothing compiled, and then again."""

import argparse
import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

import loglinear as ll

from .harness import timed
from .report import header, row

SETUP = """import numpy as np, networkx as nx, loglinear as ll
rng = np.random.default_rng(0)
tables = ll.from_factors({(at, (at + 1) % 10): [[2, 1], [1, 3]] for at in range(10)})
torus = ll.ising(ll.Grid((32, 32), periodic=True), 0.4)
glass = ll.ising(nx.random_regular_graph(6, 200, seed=0), rng.normal(size=600))
metric = ll.metric_mrf(ll.Grid((40, 40)), rng.random((40, 40, 8)), ll.features.truncated_linear(2), 0.2)
graph = ll.Graph(nx.random_regular_graph(4, 200, seed=0))
walled = ll.Model(graph, 4, [ll.Feature(graph.edges, ll.features.equal, np.inf)])
"""
CALLS = {
    "`sample`, Ising": "ll.sample(torus, 100, seed=0)",
    "`sample`, metric": "ll.sample(metric, 100, seed=0)",
    "`sweep`, spin glass": "ll.sweep(glass, [1, 2, 3], seed=0)",
    "`marginals`, ten variables": "ll.marginals(tables, seed=0)",
    "`marginals`, Ising": "ll.marginals(torus, sweeps=1000, seed=0)",
    "`log_partition`, colourings": "ll.log_partition(walled, sweeps=1000, seed=0)",
    "`minimize`, ten variables": "ll.minimize(tables, seed=0)",
    "`minimize`, metric": "ll.minimize(metric, seed=0)",
    "`minimize`, spin glass": "ll.minimize(glass, seed=0)",
    "`minimize`, colourings": "ll.minimize(walled, seed=0)",
    "`fit`, PCD": "ll.fit(torus, np.load('states.npy'), method='pcd', seed=0)",
}
COMMANDS = (
    "sweep --seed 0",
    "sample --seed 0",
    "solve model.uai",
    "fit states.npy --periodic",
    "tag train words.conll -o tagger.npz",
    "tag predict tagger.npz words.conll",
    "nade train states.npy --epochs 1 -o nade.npz",
    "nade sample nade.npz --count 2",
    "nade inpaint nade.npz state.npy --hole 4",
    "denoise left.png",
    "denoise left.png --posterior",
    "inpaint left.png known.png",
    "stereo left.png right.png",
    "segment left.png scribbles.png",
)


def write_inputs(folder: Path) -> None:
    rng, scribbles = np.random.default_rng(0), np.zeros((120, 160), np.uint8)
    states = ll.sample(ll.ising(ll.Grid((32, 32), periodic=True), 0.3), 100, thin=10, seed=0).states[0]
    np.save(folder / "states.npy", states)
    np.save(folder / "state.npy", states[0])
    ll.io.write_uai(ll.ising(ll.Grid((8, 8)), 0.3, 0.1), folder / "model.uai")
    (folder / "words.conll").write_text("Ada B-PER\nsaw O\nLima B-LOC\n\n" * 100)
    picture = (
        rng.normal(np.kron(rng.uniform(40, 215, (3, 4)), np.ones((40, 40))), 15).clip(0, 255).astype(np.uint8)
    )
    scribbles[10, 5:30], scribbles[60, 45:70], scribbles[100, 125:150] = 1, 2, 3
    known = rng.random(picture.shape) < 0.7
    pictures = {"left": picture, "right": np.roll(picture, -3, 1), "known": known, "scribbles": scribbles}
    for name, pixels in pictures.items():
        Image.fromarray(pixels).save(folder / f"{name}.png")


def run(options: argparse.Namespace) -> None:
    jobs = {name: ["-c", SETUP + call] for name, call in CALLS.items()}
    jobs |= {f"`loglinear {command}`": ["-m", "loglinear", *command.split()] for command in COMMANDS}
    header("seconds for the whole process", "nothing compiled", "again")
    with TemporaryDirectory() as folder:
        write_inputs(Path(folder))
        for name, arguments in jobs.items():
            with TemporaryDirectory() as cache:
                environment = os.environ | {"NUMBA_CACHE_DIR": cache}
                job = partial(subprocess.run, [sys.executable, *arguments], cwd=folder, env=environment)
                row(
                    name,
                    *(f"{timed(partial(job, capture_output=True, check=True))[1]:.1f}" for _ in range(2)),
                )
