"""Choosing the kernel for a model and a method."""

import numpy as np

from ..kernels.bonds import Bonds
from ..kernels.compiling import has_wide_vectors
from ..kernels.few_labels import SITES
from ..runtime.threads import Workers
from ..structure.lowered import Lowered
from ..structure.pairwise import Pairwise
from .chains import Chains
from .cluster_chains import SwendsenWangChains, WolffChains
from .graph_chains import FlipChains, GraphChains
from .label_chains import FewLabelChains, GeneralChains, ManyLabelChains
from .lattice_chains import LatticeChains
from .sampler import Memory

CLUSTER_METHODS = ("swendsen-wang", "largest-cluster", "wolff")
METHODS = ("gibbs", "metropolis", *CLUSTER_METHODS, "blocks", "tempering", "exact")

_MAX_SHARED_TABLES = 16
_CHAINS_TO_FILL_LANES = 5


def make_chains(
    lowered: Lowered,
    method: str,
    start: np.ndarray,
    temperatures: np.ndarray,
    rng: np.random.Generator,
    workers: Workers,
    memory: Memory | None = None,
) -> Chains:
    """Independent chains on the fastest kernel that is right, one per row of `start` and temperature."""
    chains: Chains
    if method in CLUSTER_METHODS:
        bonds = require_cluster_bonds(lowered, method, temperatures.min())
        if method == "wolff":
            chains = WolffChains(lowered, bonds, start, rng)
        else:
            chains = SwendsenWangChains(lowered, bonds, start, rng, method == "largest-cluster")
    else:
        chains = _single_site_chains(lowered, start, rng, method == "metropolis", temperatures.min())
    chains.set_temperatures(temperatures)
    if isinstance(chains, WolffChains):
        if memory and len(memory.get("clusters", ())) == len(start):
            chains.rule.clusters[:] = memory["clusters"]
        else:
            chains.fix_sweep(temperatures, workers)
    return chains


def cluster_bonds(lowered: Lowered, coldest: float) -> Bonds | None:
    """The model's form for cluster updates, if it has one that is right down to this temperature."""
    return lowered.bonds if lowered.spins is None or lowered.spins.resolves(coldest) else None


def require_cluster_bonds(lowered: Lowered, method: str, min_temperature: float) -> Bonds:
    bonds = cluster_bonds(lowered, min_temperature)
    if bonds is None:
        raise ValueError(
            f"method {method!r} needs an Ising model, or a Potts model with at most 256 labels and "
            "finite couplings that are not negative; use 'gibbs' or 'tempering'"
        )
    return bonds


def _single_site_chains(
    lowered: Lowered, start: np.ndarray, rng: np.random.Generator, metropolis: bool, coldest: float
) -> Chains:
    are_spins = lowered.spins is not None and lowered.spins.resolves(coldest)
    if are_spins and lowered.couplings is not None:
        return LatticeChains(lowered, start, rng, metropolis)
    if are_spins:
        kind = GraphChains if len(start) >= _CHAINS_TO_FILL_LANES else FlipChains
        return kind(lowered, start, rng, metropolis)
    if lowered.products is not None and lowered.products.resolves(coldest):
        return GraphChains(lowered, start, rng, metropolis)
    if (
        (model := lowered.pairwise) is not None
        and not metropolis
        and _has_few_labels(lowered, model, coldest)
    ):
        return FewLabelChains(lowered, model, start, rng)
    if model is not None:
        return ManyLabelChains(lowered, model, start, rng, metropolis, model.suits_float32(coldest))
    return GeneralChains(lowered, start, rng, metropolis)


def _has_few_labels(lowered: Lowered, model: Pairwise, coldest: float) -> bool:
    # Without AVX-512 a table look-up goes lane by lane, and pays only for the smallest tables.
    fits = lowered.labels.shared and lowered.labels.most <= (SITES if has_wide_vectors() else 4)
    shared_tables = len(model.tables) <= _MAX_SHARED_TABLES and np.isfinite(model.tables).all()
    # A dense graph has colours so small that most lanes would be empty. On a tiny one it hardly matters.
    full = fits and (model.size < 100 or model.size > 4 * model.links.colours[-1])
    return bool(full and shared_tables and model.suits_float32(coldest))
