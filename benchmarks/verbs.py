"""Every verb with its defaults on models of many kinds and shapes, to show where time jumps."""

import argparse
import itertools
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import networkx as nx
import numpy as np

import loglinear as ll
from loglinear.features import costs, energy_table, indicator, product, truncated_quadratic, value

from .harness import seconds, timed
from .report import header, row


def rng() -> np.random.Generator:
    return np.random.default_rng(0)


def ring_of_tables() -> ll.Model:
    names, tables = "abcdefghij", 0.1 + rng().random((13, 2, 2))
    scopes = [*itertools.pairwise(names), *map(tuple, ("aj", "bf", "ch", "di"))]
    return ll.from_factors(zip(scopes, tables, strict=True))


def triples() -> ll.Model:
    return ll.from_factors({(at, at + 1, at + 2): 0.1 + rng().random((3, 3, 3)) for at in range(8)})


def plaquettes(side: int) -> ll.Model:
    grid, sites = ll.Grid((side, side), periodic=True), np.arange(side**2).reshape(side, side)
    corners = np.stack([np.roll(sites, shift, (0, 1)) for shift in np.ndindex(2, 2)], axis=-1)
    squares = ll.Feature(ll.Scopes.from_positions(corners.reshape(-1, 4)), product, -0.3)
    return ll.Model(grid, (-1, 1), [squares, ll.Feature(grid.edges, product, -0.2)])


def clauses(size: int) -> ll.Model:
    random = rng()
    scopes = [random.choice(size, 3, replace=False) for _ in range(3 * size)]
    return ll.Model(
        range(size), 2, [ll.Feature(each, indicator(*random.integers(2, size=3)), 2.0) for each in scopes]
    )


def hard_squares(side: int) -> ll.Model:
    grid = ll.Grid((side, side))
    return ll.Model(
        grid, 2, [ll.Feature(grid.edges, indicator(1, 1), np.inf), ll.Feature(grid.sites, value, -0.5)]
    )


def hidden_chain(length: int, labels: int) -> ll.Model:
    grid, random = ll.Grid(length), rng()
    emissions = ll.Feature(grid.sites, costs(3 * random.random((length, labels))))
    return ll.Model(
        grid, labels, [emissions, ll.Feature(grid.edges, energy_table(2 * random.random((labels, labels))))]
    )


def one_feature_per_bond(side: int) -> ll.Model:
    grid = ll.Grid((side, side))
    return ll.Model(grid, (-1, 1), [ll.Feature(edge, lambda a, b: a * b, -0.3) for edge in grid.edges])


TINY: dict[str, Callable[[], ll.Model]] = {
    "13 tables of two labels": ring_of_tables,
    "8 tables on triples, 3 labels": triples,
    "Ising, 2 × 5": lambda: ll.ising(ll.Grid((2, 5)), 0.4, 0.1),
    "Potts, Petersen graph": lambda: ll.potts(nx.petersen_graph(), 3, -0.4),
    "spin glass, all pairs": lambda: ll.ising(nx.complete_graph(10), np.linspace(-1, 1, 45)),
}
LARGE: dict[str, Callable[[], ll.Model]] = {
    "Ising, 301 × 707": lambda: ll.ising(ll.Grid((301, 707), periodic=True), 0.3),
    "Ising, 100,001 × 3": lambda: ll.ising(ll.Grid((100_001, 3)), 0.3, 0.1),
    "Ising, 11⁴": lambda: ll.ising(ll.Grid((11,) * 4, periodic=True), 0.1),
    "Ising, 100², a lambda for each bond": partial(one_feature_per_bond, 100),
    "Ising, scale-free graph of 100,000": lambda: ll.ising(nx.barabasi_albert_graph(10**5, 3, seed=0), 0.05),
    "spin glass, all pairs of 1,000": lambda: ll.ising(
        nx.complete_graph(1000), rng().normal(0, 0.02, 499_500)
    ),
    "plaquettes, 128²": partial(plaquettes, 128),
    "3,000 clauses of three": partial(clauses, 1000),
    "hard squares, 100²": partial(hard_squares, 100),
    "Potts, 1024², 3 labels": lambda: ll.potts(ll.Grid((1024, 1024), periodic=True), 3, 0.8),
    "Potts, 50², 300 labels": lambda: ll.potts(ll.Grid((50, 50)), 300),
    "truncated quadratic, 150 × 201, 32 labels": lambda: ll.metric_mrf(
        ll.Grid((150, 201)), rng().random((150, 201, 32)), truncated_quadratic(9), 0.03
    ),
    "chain of 100,000, 20 labels": partial(hidden_chain, 10**5, 20),
}
QUERIES = ll.marginals, ll.log_partition, ll.minimize


def tiny() -> None:
    header(
        "ten variables, ms", "build", "`marginals`", "`log_partition`", "`minimize`", "`sample`, 100 draws"
    )
    for name, build in TINY.items():
        model = build()
        evidence = {model.domain.variable(3): model.labels[0]}
        cells = []
        for verb in (*QUERIES, partial(ll.sample, draws=100)):
            jobs = (
                partial(verb, model),
                partial(lambda verb, model, seen: verb(model.condition(seen)), verb, model, evidence),
            )
            cells.append(", ".join(f"{1e3 * seconds(job, 30):.2f}" for job in jobs))
        row(name, f"{1e3 * seconds(build, 30):.2f}", *cells)


def large() -> None:
    header("seconds", "build", "`sample`", "`sweep`", "`marginals`", "`log_partition`", "`minimize`", "`fit`")
    for name, build in LARGE.items():
        model, built = timed(build)
        samples, drawn = timed(partial(ll.sample, model, 10, seed=0))
        jobs: list[Any] = [
            partial(ll.sweep, model, [1, 1.5, 2], sweeps=1000),
            *(partial(verb, model) for verb in QUERIES),
        ]
        results = [timed(partial(job, seed=0)) for job in (*jobs, partial(ll.fit, model, samples, l2=0.01))]
        stars = ["" if np.all(getattr(result, "converged", True)) else "*" for result, _ in results]
        cells = [f"{taken:.2f}{star}" for (_, taken), star in zip(results, stars, strict=True)]
        row(name, f"{built:.2f}", f"{drawn:.2f}", *cells)


def run(options: argparse.Namespace) -> None:
    warnings.simplefilter("ignore", ll.ConvergenceWarning)
    tiny()
    large()
