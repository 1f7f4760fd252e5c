"""Comparing a converged fixed point with independent evidence about the marginals.

Restarts cannot reveal a mode that has no fixed point of its own, as on a short loop of strong couplings:
all starts then agree on one overconfident fixed point (Weiss, "Correctness of local probability propagation
in graphical models with loops", 2000).
"""

from dataclasses import replace

import numpy as np

from ..exact import JunctionTree
from ..exact.tractability import has_small_junction_tree
from ..runtime.stopping import Watch
from ..sampling.choosing import make_chains
from ..sampling.overdispersed import draw_overdispersed_starts
from ..structure.lowered import Lowered
from ..structure.modes import is_weakly_coupled
from ..structure.symmetry import LabelGroup
from .answers import Answer

_MAX_ERROR = 0.15  # In a probability.
_MAX_CYCLE_COUNT = 128  # Beyond it, planning a junction tree would cost more than the fixed point.
_MAX_SMALL_SIZE = 64  # Variables. With more, the visited states seldom hold much of the probability.
_CHAIN_COUNT = 64
_SWEEP_COUNT = 32
_MAX_UNVISITED_FRACTION = 0.1


def cross_check_answer(answer: Answer, lowered: Lowered, temperature: float, watch: Watch) -> Answer:
    """`answer`, not converged if a cheap independent estimate contradicts one of its marginals."""
    if not answer.converged or not _is_worth_checking(lowered) or is_weakly_coupled(lowered, temperature):
        return answer
    if has_small_junction_tree(lowered, temperature):
        source = "the junction tree"
        probabilities = JunctionTree(lowered, watch, temperature).marginals()
    elif lowered.domain.size <= _MAX_SMALL_SIZE and not lowered.is_entangled:
        source = "sampling from overdispersed states"
        probabilities = _bound_marginals(lowered, temperature, answer.log_partition, watch)
    else:
        return answer
    shortfalls = probabilities - answer.probabilities
    excess = np.maximum(shortfalls, 0).sum(axis=1)  # At least the largest error of each variable.
    index = int(excess.argmax())
    if excess[index] <= _MAX_ERROR:
        return answer
    reason = (
        f"the fixed point misses probability {excess[index]:.2f} that {source} finds at variable "
        f"{lowered.domain.variable(index)!r}; use method='auto'"
    )
    return replace(answer, converged=False, reason=reason)


def _is_worth_checking(lowered: Lowered) -> bool:
    """Whether the model is small, or has few cycles and is not a tree."""
    link_count = sum(len(term.scopes) * (term.scopes.arity - 1) for term in lowered.potentials)
    cycle_count = link_count - lowered.domain.size + 1  # Less 1 for each further connected component.
    return lowered.domain.size <= _MAX_SMALL_SIZE or (cycle_count != 0 and cycle_count <= _MAX_CYCLE_COUNT)


def _bound_marginals(lowered: Lowered, temperature: float, log_partition: float, watch: Watch) -> np.ndarray:
    """Lower bounds (variable, label) from the Boltzmann weights of the distinct states that chains visit.

    Unlike frequencies, these do not depend on how many chains each mode traps.
    """
    states, visit_counts = np.unique(_sample_states(lowered, temperature, watch), axis=0, return_counts=True)
    log_weights = -lowered.energy(states) / temperature
    log_visited = np.logaddexp.reduce(log_weights)
    weights = np.exp(log_weights - log_visited)
    # The weight of the states that were visited once estimates that of the unvisited ones (Good, 1953).
    if weights[visit_counts == 1].sum() > _MAX_UNVISITED_FRACTION:
        weights *= np.exp(min(log_visited - log_partition, 0))
    return np.array([np.bincount(labels, weights, lowered.labels.most) for labels in states.T])


def _sample_states(lowered: Lowered, temperature: float, watch: Watch) -> np.ndarray:
    """Label indices (state, variable) after every sweep of short Gibbs chains."""
    rng = np.random.default_rng(0)  # The verdict is a function of the model alone.
    no_symmetry = LabelGroup(lowered.labels.most)
    starts = draw_overdispersed_starts(lowered, temperature, _CHAIN_COUNT, no_symmetry, rng, watch.workers)
    temperatures = np.full(len(starts.states), temperature)
    chains = make_chains(lowered, "gibbs", starts.states, temperatures, rng, watch.workers)
    draws = [chains.indices(history) for _, history in chains.run(_SWEEP_COUNT, watch.workers, 1)]
    return np.concatenate(draws, axis=1).reshape(-1, lowered.domain.size)
