"""Digests of seeded outputs of every kernel and method, to show that a refactoring changes no result.

Record before the change and compare after it, on the same CPU type:

    python -m benchmarks.seeded_outputs record before.json
    python -m benchmarks.seeded_outputs compare before.json

The cases use the public API alone, so they survive any renaming of internals.
"""

import argparse
import hashlib
import json
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np
from numpy.typing import ArrayLike

import loglinear as ll
from loglinear import features

type Outputs = list[ArrayLike]
type Case = tuple[str, Callable[[], Outputs]]

LOCAL_METHODS = ("gibbs", "metropolis", "tempering", "blocks", "gibbs+flips", None)
CLUSTER_METHODS = ("swendsen-wang", "largest-cluster", "wolff")
SUM_METHODS = ("auto", "bp", "mean-field", "mini-buckets")
MINIMIZE_METHODS = ("auto", "exact", "expansion", "swap", "jump", "trws", "bp", "icm", "anneal")
SENTENCES = [["Ada", "saw", "Lima"], ["Bo", "Li", "left", "Oslo"]] * 5
TAGS = [["B-PER", "O", "B-LOC"], ["B-PER", "I-PER", "O", "B-LOC"]] * 5


def build_models() -> dict[str, ll.Model]:
    """One or more models for each sampling kernel."""
    rng = np.random.default_rng(0)
    grid = ll.Grid((18, 17), periodic=True)
    small_grid = ll.Grid((4, 4))
    graph = nx.random_regular_graph(5, 120, seed=0)
    triples = ll.Scopes([rng.choice(30, 3, replace=False).tolist() for _ in range(40)])
    hard_core = ll.Feature(small_grid.edges, features.indicator(1, 1), np.inf)
    return {
        "ising": ll.ising(grid, 0.5),
        "ising in a field": ll.ising(grid, 0.4, 0.01),
        "glass": ll.ising(grid, rng.normal(0, 0.4, len(grid.edges))),
        "graph": ll.ising(graph, 0.3),
        "potts": ll.potts(grid, 3),
        "metric": ll.metric_mrf(small_grid, rng.random((4, 4, 20)), features.linear, 0.2),
        "products": ll.Model(range(30), (-1, 1), [ll.Feature(triples, features.product, 0.3)]),
        "triples": ll.Model(
            range(30), 3, [ll.Feature(triples, features.energy_table(rng.random((3, 3, 3))))]
        ),
        "hard squares": ll.Model(small_grid, 2, [hard_core]).condition({(0, 0): 1}),
        "binary": ll.metric_mrf(small_grid, rng.random((4, 4, 2)), features.step, 0.3),
    }


def run_sample(model: ll.Model, method: str | None, chains: int) -> Outputs:
    samples = ll.sample(model, 20, method=method, chains=chains, seed=0)
    continued = ll.sample(model, 5, init=samples)
    return [samples.states, samples.energy, samples.order_parameter, continued.states, [samples.kernel]]


def run_sweep(model: ll.Model) -> Outputs:
    return list(ll.sweep(model, [0.7, 1.0, 2.0], sweeps=500, seed=0).columns().values())


def run_marginals(model: ll.Model, method: str) -> Outputs:
    result = ll.marginals(model, method=method, sweeps=100, max_memory=1e6, seed=0)
    return [result.probabilities, [result.converged]]


def run_log_partition(model: ll.Model, method: str) -> Outputs:
    result = ll.log_partition(model, method=method, sweeps=100, max_memory=1e6, seed=0)
    return [[result.value, result.error, result.converged]]


def run_minimize(model: ll.Model, method: str) -> Outputs:
    result = ll.minimize(model, method=method, seed=0)
    return [result.state, [result.energy, result.optimal]]


def run_fit(model: ll.Model, method: str) -> Outputs:
    data = ll.sample(model, 300, method="exact", seed=0).states[0]
    return [ll.fit(model, data, method=method, l2=0.1, iterations=100, seed=0).weights]


def run_tagger() -> Outputs:
    tagger = ll.text.ChainCRF(ll.text.default_features()).fit(SENTENCES, TAGS)
    return [tagger.history_, *tagger.predict(SENTENCES[:2])]


def run_nade(network: str) -> Outputs:
    states = np.random.default_rng(0).integers(3, size=(64, 5, 5))
    nade = ll.nade.OrderlessNADE(ll.Grid((5, 5)), 3, network=network, channels=32, seed=0)
    nade.fit(states, False, epochs=2, seed=0)
    return [nade.log_likelihood(states[:4]), ll.nade.complete(nade, states[:2], states[:2] > 0, seed=0)]


def run_vision() -> Outputs:
    image = np.random.default_rng(0).normal(np.kron([[60, 180], [120, 60]], np.ones((16, 24))), 10)
    scribbles = np.zeros(image.shape, int)
    scribbles[5, 2:20] = 1
    scribbles[5, 28:45] = 2
    return [
        ll.vision.denoise(image),
        ll.vision.denoise_posterior(image, sweeps=10, seed=0).mean,
        ll.vision.inpaint(image, image < 190),
        ll.vision.segment(image, scribbles),
        ll.vision.stereo(image, np.roll(image, -2, axis=1), 5),
    ]


def run_studies() -> Outputs:
    def build_torus(side: int, rng: np.random.Generator | None = None) -> ll.Model:
        return ll.ising(
            ll.Grid((side, side), periodic=True), 1 if rng is None else rng.normal(size=2 * side**2)
        )

    temperatures = np.linspace(1.8, 2.8, 5)
    scaling = ll.physics.finite_size_scaling(
        build_torus, [4, 8], temperatures, sweeps=200, max_sweeps=800, seed=0
    )
    study = ll.physics.study(build_torus, [4], temperatures, samples=2, sweeps=200, seed=0)
    loop = ll.physics.hysteresis(build_torus(8), np.linspace(-1, 1, 9), seed=0)
    return [*scaling.columns().values(), *study.columns().values(), loop.magnetization.value]


def generate_sampling_cases(models: dict[str, ll.Model]) -> Iterator[Case]:
    for name, model in models.items():
        has_clusters = name in ("ising", "ising in a field", "glass", "graph", "potts")
        for method in (*LOCAL_METHODS, *(CLUSTER_METHODS if has_clusters else ("exact",))):
            for chains in 1, 8:
                yield f"sample, {name}, {method}, {chains}", partial(run_sample, model, method, chains)
        yield f"sweep, {name}", partial(run_sweep, model)


def generate_inference_cases(models: dict[str, ll.Model]) -> Iterator[Case]:
    for name in "potts", "metric", "triples", "hard squares":
        for method in *SUM_METHODS, "gibbs":
            yield f"marginals, {name}, {method}", partial(run_marginals, models[name], method)
        for method in *SUM_METHODS, "ais":
            yield f"log_partition, {name}, {method}", partial(run_log_partition, models[name], method)
    for method in MINIMIZE_METHODS:
        yield f"minimize, metric, {method}", partial(run_minimize, models["metric"], method)
    for name, method in ("binary", "cut"), ("binary", "enumerate"), ("glass", "anneal"), ("triples", "auto"):
        yield f"minimize, {name}, {method}", partial(run_minimize, models[name], method)


def generate_cases() -> Iterator[Case]:
    models = build_models()
    yield from generate_sampling_cases(models)
    yield from generate_inference_cases(models)
    for name in "products", "metric":
        for method in "exact", "pseudolikelihood", "pcd":
            yield f"fit, {name}, {method}", partial(run_fit, models[name], method)
    for network in "dense", "convolutional":
        yield f"nade, {network}", partial(run_nade, network)
    yield "tagger", run_tagger
    yield "vision", run_vision
    yield "studies", run_studies


def compute_digest(outputs: Outputs) -> str:
    digest = hashlib.sha256()
    for array in map(np.asarray, outputs):
        digest.update(repr((array.dtype.str, array.shape)).encode())
        digest.update(repr(array.tolist()).encode() if array.dtype == object else array.tobytes())
    return digest.hexdigest()


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("action", choices=("record", "compare"))
    parser.add_argument("path", type=Path, help="a JSON file of digests")
    parser.add_argument("--only", default="", metavar="TEXT", help="run the cases whose name contains TEXT")
    options = parser.parse_args(arguments)
    expected = json.loads(options.path.read_text()) if options.action == "compare" else None
    with warnings.catch_warnings(action="ignore", category=ll.ConvergenceWarning):
        digests = {name: compute_digest(run()) for name, run in generate_cases() if options.only in name}
    if not digests:
        parser.error(f"no case has {options.only!r} in its name")
    if expected is None:
        options.path.write_text(json.dumps(digests, indent=1))
        print(f"Recorded {len(digests)} cases")
        return 0
    changed = [name for name, digest in digests.items() if expected.get(name) != digest]
    print(*changed, f"{len(changed)} of {len(digests)} cases differ", sep="\n")
    return 1 if changed else 0


if __name__ == "__main__":
    sys.exit(main())
