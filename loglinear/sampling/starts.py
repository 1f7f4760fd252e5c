"""Where chains start.

A random start would leave a cold lattice in stripes for far longer than any burn-in, whereas order
melts quickly when it is hot, except at a first-order transition. So chains start from the best of a few
ordered states wherever the model has a clear order.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..domains import Grid
from ..structure.lowered import Lowered
from ..structure.pairwise import Pairwise
from ..structure.potentials import scope_tables
from ..structure.spins import Spins
from ..structure.terms import Targets
from .allowed_states import greedy_states


def default_start(
    lowered: Lowered, count: int, rng: np.random.Generator, scattered: bool = False
) -> np.ndarray:
    """Allowed states, as label indices (chain, variable).

    `scattered` starts every chain but the first partly or wholly at random, so that trapped chains show it
    by disagreeing.
    """
    ordered, order = 1 if scattered or lowered.is_entangled else count, lowered.order
    if lowered.spins is not None and lowered.spins.is_even:
        return _spin_start(lowered, lowered.spins, count, ordered, rng)
    model = lowered.pairwise
    if model is None or lowered.is_entangled or not order.is_clear or order.flipped is not None:
        return greedy_states(lowered, count, ordered, rng)
    if model.lowest_costs.max() == np.inf:
        return greedy_states(lowered, count, ordered, rng)  # It names the variable that has no label.
    build = partial(_label_states, model, lowered.keep("own best", lambda: _own_best(model)))
    best = lowered.keep("starts", lambda: _best_of(lowered, build, _label_candidates(lowered, model)))
    states = build(rng.choice(best, count)).astype(lowered.labels.index_dtype)
    _scatter(lowered, states[ordered:], rng)
    states[ordered:] = _where_allowed(model, states[ordered:])
    return states


def random_start(lowered: Lowered, count: int, rng: np.random.Generator) -> np.ndarray:
    """Feasible label indices (chain, variable), as close to uniformly random as the constraints allow."""
    if lowered.is_entangled:
        return greedy_states(lowered, count, 0, rng)
    labels = lowered.labels
    label_counts = labels.most if labels.shared else labels.counts
    states = rng.integers(0, label_counts, (count, lowered.domain.size), labels.index_dtype)
    bans = [potential for potential in lowered.potentials if potential.may_forbid]
    fallback_state = default_start(lowered, 1, rng)[0] if bans else states[0]
    for potential in bans:
        positions = potential.scopes.positions[:, 0]
        tables = scope_tables(potential, labels)
        for state in states:
            banned = positions[tables[np.arange(len(positions)) % len(tables), state[positions]] == np.inf]
            state[banned] = fallback_state[banned]
    if lowered.clamped is not None:
        states[:, lowered.clamped >= 0] = lowered.clamped[lowered.clamped >= 0]
    return states


def varied_start(lowered: Lowered, count: int, rng: np.random.Generator) -> np.ndarray:
    """As `default_start`, but half of the chains wholly at random, so that they may find other phases."""
    states = default_start(lowered, count, rng, scattered=True)
    if count > 1 and not lowered.is_entangled:  # Those are at random already.
        states[-(count // 2) :] = random_start(lowered, count // 2, rng)
    return states


def given_start(lowered: Lowered, init: Any, chains: int | None) -> np.ndarray:
    """A user's state or states, checked, with the evidence filled in."""
    (values, batch), shape = lowered.labels.as_states(init), lowered.domain.shape
    if len(batch) > 1 or not len(values) or (len(values) > 1 and chains not in (None, len(values))):
        raise ValueError(
            f"init must have shape {shape} or {(chains or 'chains', *shape)}, got {batch + shape}"
        )
    start = lowered.labels.encode(values)
    if lowered.clamped is not None:
        start[:, lowered.clamped >= 0] = lowered.clamped[lowered.clamped >= 0]
    if (forbidden := np.flatnonzero(lowered.energy(start) == np.inf)).size:
        raise ValueError(f"init for chain {forbidden[0]} is a state that the model forbids")
    return np.repeat(start, chains, axis=0) if chains and len(start) < chains else np.ascontiguousarray(start)


def _scatter(lowered: Lowered, states: np.ndarray, rng: np.random.Generator) -> None:
    """Melt a slab of each ordered state. The stabler phase then grows; it is too thin for stripes."""
    size = lowered.domain.size
    counts = lowered.labels.counts if len(states) and not lowered.labels.shared else None
    thin = isinstance(lowered.domain, Grid) and len(states) and lowered.is_connected
    width = min(size, max(32, size // (8 if lowered.labels.most == 2 else 4))) if thin else size
    for state in states:
        slab = slice(first := rng.integers(size - width + 1), first + width)
        state[slab] = rng.integers(0, lowered.labels.most if counts is None else counts[slab], width)


def _best_of(
    lowered: Lowered, build: Callable[[np.ndarray], np.ndarray], candidates: np.ndarray
) -> np.ndarray:
    """The candidates of least energy. They are built one at a time, since a state may be huge."""
    energies = np.array([lowered.energy(build(candidate[None]))[0] for candidate in candidates])
    return candidates[energies == energies.min()]


def _spin_start(
    lowered: Lowered, spins: Spins, count: int, ordered: int, rng: np.random.Generator
) -> np.ndarray:
    order, size = lowered.order, lowered.domain.size

    def pin(states: np.ndarray) -> np.ndarray:
        if spins.pinned is not None:
            states[:, spins.pinned != 0] = spins.pinned[spins.pinned != 0] > 0
        return states

    def build(candidates: np.ndarray) -> np.ndarray:
        """Candidates 0 and 1 are the ordered state and its mirror image; 2 follows the field."""
        states = np.empty((len(candidates), size), np.uint8)
        states[:] = (candidates == 1)[:, None]
        if order.flipped is not None:
            states ^= order.flipped
        states[candidates == 2] = spins.field > 0
        return pin(states)

    if not order.is_clear:
        return pin(rng.integers(0, 2, (count, size), np.uint8))
    best = np.arange(2)
    if spins.field.any() or spins.pinned is not None:
        best = lowered.keep("starts", lambda: _best_of(lowered, build, np.arange(3)))
    states = build(rng.choice(best, count))
    _scatter(lowered, states[ordered:], rng)
    return pin(states)


def _label_candidates(lowered: Lowered, model: Pairwise) -> np.ndarray:
    """Labels for all the variables to share, and -1 for each to take its own best."""
    alike = np.bincount(model.which, model.weights, len(model.tables)) @ model.tables.diagonal(0, 1, 2)
    energies = alike + model.costs.sum(axis=0, where=model.costs < np.inf) * (model.size // len(model.costs))
    energies[(model.costs == np.inf).all(axis=0)] = np.inf
    evidence = (
        [] if lowered.clamped is None else [np.bincount(lowered.clamped[lowered.clamped >= 0]).argmax()]
    )
    varied = len(model.costs) > 1 or model.data is not None
    return np.array([*np.flatnonzero(energies == energies.min())[:10], *evidence, *[-1] * varied])


def _label_states(model: Pairwise, own_best: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    return _where_allowed(model, np.where(candidates[:, None] < 0, own_best, candidates[:, None]))


def _own_best(model: Pairwise) -> np.ndarray:
    if model.data is None or not isinstance(data := model.data.values, Targets):
        return np.broadcast_to(model.cheapest, model.size)
    by_value = np.argsort(data.labels)
    middles = (data.labels[by_value][1:] + data.labels[by_value][:-1]) / 2
    return np.broadcast_to(by_value[np.searchsorted(middles, data.target)], model.size)


def _where_allowed(model: Pairwise, states: np.ndarray) -> np.ndarray:
    """`states`, with each forbidden label replaced by its variable's cheapest."""
    return np.where(model.costs[np.arange(len(model.costs)), states] < np.inf, states, model.cheapest)
