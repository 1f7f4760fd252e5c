"""Starting states for any model, inside the set that its hard constraints allow."""

import numpy as np

from ..kernels.constraints import CULPRIT, FOUND, IMPOSSIBLE, WORK, Search, find_allowed
from ..kernels.greedy import label_greedily
from ..structure.lowered import Lowered

_MAX_WORK = 2e9  # Table look-ups in search of a first allowed state: some tens of seconds.
_SPARE_WORK = 3e7  # And for all the others together, which can be copies instead.
_BRIEF_WORK = 2e6  # For methods that can run without a feasible state: some tens of milliseconds.
_MAX_PATIENCE = 2000  # Dead ends before a restart; it keeps each call short.


def greedy_states(lowered: Lowered, count: int, ordered: int, rng: np.random.Generator) -> np.ndarray:
    """Allowed states (chain, variable): `ordered` of them of low energy, and the rest at random."""
    size, scatter = lowered.domain.size, np.arange(count) >= ordered
    states, step = np.empty((count, size), np.uint16), max(1, 2**20 // size)
    for first in range(0, count, step):
        some = slice(first, first + step)
        states[some] = _greedy(lowered, rng.random(states[some].shape), scatter[some])
    if lowered.factor_graph.factors.hard.any():
        _make_allowed(lowered, states, rng)
    return states.astype(lowered.labels.index_dtype)


def search_feasible_briefly(lowered: Lowered, state: np.ndarray) -> bool:
    """Whether a short search from `state` finds a feasible one. Raises ValueError if none can exist."""
    if lowered.energy(state[None])[0] < np.inf:
        return True
    return _search(
        lowered, _new_search(lowered), state.astype(np.uint16), _BRIEF_WORK, np.random.default_rng(0)
    )


def _greedy(lowered: Lowered, uniforms: np.ndarray, scatter: np.ndarray) -> np.ndarray:
    size, states = lowered.domain.size, np.empty(uniforms.shape, np.uint16)
    scratch = np.empty(size, np.uint8), np.empty(size, np.uint32), np.empty(lowered.labels.most)
    label_greedily(lowered.factor_graph.factors, uniforms, scatter, states, *scratch)
    return states


def _make_allowed(lowered: Lowered, states: np.ndarray, rng: np.random.Generator) -> None:
    allowed = lowered.energy(states) < np.inf
    if allowed.all():
        return
    # Always taking the first or the last of tied labels leaves no seams, as in colouring a torus.
    tidy = _greedy(lowered, np.repeat([[0.0], [1.0]], states.shape[1], axis=1), np.zeros(2, bool))
    spares = [*states[allowed], *tidy[lowered.energy(tidy) < np.inf]]
    search = _new_search(lowered)
    for chain in np.flatnonzero(~allowed):
        if _search(lowered, search, states[chain], _SPARE_WORK if spares else _MAX_WORK, rng):
            spares.append(states[chain])
        elif spares:
            states[chain] = spares[rng.integers(len(spares))]
        else:
            raise ValueError("found no state that the model allows, and there may be none; pass one as init=")


def _search(
    lowered: Lowered, search: Search, state: np.ndarray, most_work: float, rng: np.random.Generator
) -> bool:
    factors, patience = lowered.factor_graph.factors, 50
    while search.counters[WORK] < most_work:
        outcome = find_allowed(factors, search, state, patience)
        if outcome == FOUND:
            return True
        if outcome == IMPOSSIBLE:
            raise ValueError(_impossible(lowered, search))
        patience = min(patience + patience // 4, _MAX_PATIENCE)
        state[:] = rng.integers(0, factors.counts)
    return False


def _new_search(lowered: Lowered) -> Search:
    factors, labels = lowered.factor_graph.factors, np.arange(lowered.labels.most)
    clamped, size = factors.clamped[:, None], lowered.domain.size
    allowed = np.where(clamped < 0, labels < factors.counts[:, None], labels == clamped)
    return Search(
        allowed=allowed,
        left=allowed.sum(axis=1),
        failures=np.ones(size, np.int64),
        trail=np.empty((allowed.size, 2), np.int32),
        choices=np.empty((size, 4), np.int64),
        pending=np.empty(size, np.int64),
        is_pending=np.zeros(size, bool),
        counters=np.zeros(4, np.int64),
        state=np.zeros(size, np.uint16),
        energies=np.empty((2, len(labels))),
    )


def _impossible(lowered: Lowered, search: Search) -> str:
    if (culprit := search.counters[CULPRIT]) >= 0:
        variable = lowered.domain.variable(culprit)
        return f"the model has no allowed state: no label is possible for variable {variable!r}"
    busiest = lowered.domain.variable(int(search.failures.argmax()))
    return f"the model has no allowed state: its constraints conflict, most often at variable {busiest!r}"
