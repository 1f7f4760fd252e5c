"""`fit` against a logistic regression for each spin; finding a graph; and a pairwise model of nltcs."""

import argparse
from functools import partial

import networkx as nx
import numpy as np

import loglinear as ll

from .harness import one_core, seconds, timed
from .needs import describe_unusable_peer, require
from .report import NOT_TIMED, header, row


def fully_connected(size: int) -> ll.Model:
    return ll.ising(nx.complete_graph(size), np.zeros(size * (size - 1) // 2), np.zeros(size))


def glass(size: int, degree: int, strength: float, count: int, seed: int = 0) -> tuple[ll.Model, np.ndarray]:
    graph, rng = nx.random_regular_graph(degree, size, seed=seed), np.random.default_rng(seed)
    model = ll.ising(graph, rng.choice([-strength, strength], len(graph.edges)))
    return model, ll.sample(model, 1, chains=count, burn_in=300, seed=seed).last


def regressions(states: np.ndarray, **options: object) -> np.ndarray:
    from sklearn.linear_model import LogisticRegression

    spins, couplings = states.astype(float), np.zeros((states.shape[1],) * 2)
    for site, own in enumerate(couplings):
        others = np.arange(len(own)) != site
        own[others] = LogisticRegression(**options).fit(spins[:, others], spins[:, site]).coef_[0] / 2
    return (couplings + couplings.T) / 2


def against_regressions() -> None:
    header(
        "100 spins, 20,000 samples", "seconds", "error in J", "scikit-learn: seconds", "error in J", "ratio"
    )
    for name, strength, l1 in ("J = ±0.3", 0.3, 0), ("J = ±0.6", 0.6, 0), ("J = ±0.3, L1", 0.3, 900):
        truth, states = glass(100, 4, strength, 20_000)
        known, model, found = nx.to_numpy_array(truth.to_networkx()), fully_connected(100), {}

        def ours(model=model, states=states, l1=l1, found=found) -> None:
            found["ours"] = ll.fit(model, states, method="pseudolikelihood", l1={"coupling": l1}, threads=1)

        def peer(states=states, l1=l1, found=found) -> None:
            # A coupling is half a coefficient, and counts in two regressions.
            options = {"l1_ratio": 1, "C": 4 / l1, "solver": "liblinear"} if l1 else {"C": np.inf}
            found["peer"] = regressions(states, **options)

        def error(couplings: np.ndarray, known=known) -> float:
            return float(np.sqrt(np.mean((couplings - known) ** 2)))

        reason = describe_unusable_peer("sklearn")
        with one_core():
            taken = seconds(ours)
            theirs = None if reason else seconds(peer, repeats=1)
        cells = (
            [theirs, error(found["peer"]), f"{theirs / taken:.1f}x"]
            if theirs
            else [f"{NOT_TIMED}: {reason}", "", ""]
        )
        row(name, taken, error(nx.to_numpy_array(found["ours"].to_networkx())), *cells)


def graphs() -> None:
    header("30 spins of degree 3, 5,000 samples", "graphs found exactly", "edges missed", "edges added")
    for l1 in 200, 400, 600:
        faults = []
        for seed in range(20):
            truth, states = glass(30, 3, 0.4, 5000, seed)
            found = ll.fit(fully_connected(30), states, l1={"coupling": l1}).to_networkx()
            known = truth.to_networkx()
            faults.append([len(nx.difference(*pair).edges) for pair in ((known, found), (found, known))])
        row(f"l1 = {l1}", f"{sum(not any(each) for each in faults)} of 20", *np.sum(faults, axis=0).tolist())


def nltcs(options: argparse.Namespace) -> None:
    train, test = (
        2 * np.loadtxt(options.data / "density" / f"nltcs.{part}.data.gz", int, delimiter=",") - 1
        for part in ("train", "test")
    )
    header("nltcs", "seconds", "exact test log-likelihood")
    model = fully_connected(16)
    for name, choice in {
        "independent": {"fixed": "coupling"},
        **{method: {"method": method} for method in ("exact", "pseudolikelihood", "pcd")},
    }.items():
        for _ in range(2):
            result, taken = timed(partial(ll.fit, model, train, seed=0, threads=1, **choice))
        score = result.score(test, method="exact")
        row(name, taken, f"{score.value:.4f} ± {score.error:.3f}")


def run(options: argparse.Namespace) -> None:
    against_regressions()
    graphs()
    require(data=options)
    nltcs(options)
