"""Block Gibbs sampling: a set of variables is redrawn jointly, given the rest, from its junction tree.

Jensen, Kjærulff and Kong, "Blocking Gibbs sampling in very large probabilistic expert systems" (1995).
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
lazy from scipy.sparse import csr_array
lazy from scipy.sparse.csgraph import connected_components

from ..domains.scopes import Listed
from ..exact import plan_tree
from ..exact.passes import lay_out, pass_up
from ..exact.tractability import has_small_junction_tree
from ..kernels.tree_draws import choose
from ..kernels.vectors import WORDS
from ..runtime.stopping import Watch
from ..runtime.threads import Workers
from ..structure.colouring import colour
from ..structure.factor_graph import columns
from ..structure.lowered import Lowered
from ..structure.modes import find_tight_scopes
from ..structure.table_graph import table_graph
from ..structure.terms import Matches, Tables, Targets, Term

_MAX_ENTRY_COUNT = 2**16  # The tree of a block is solved in every sweep.
_SMALL_COMPONENT_BITS = 12  # A component with at most 2 ** this many states always fits.
_MAX_LARGE_COMPONENT_COUNT = 32  # Larger components are tested one by one.
_CALL_COST = 8e4
_COST_PER_VARIABLE = 150.0


class BlockMove:
    """Redraws the variables at `positions` from their joint conditional distribution."""

    def __init__(
        self, lowered: Lowered, positions: np.ndarray, temperatures: np.ndarray, workers: Workers
    ) -> None:
        """`temperatures` has one per chain."""
        conditional = _condition_on_boundary(lowered, positions)
        terms = [replace(term, values=term.tables(lowered.labels)) for term in conditional.potentials]
        self._plan = plan_tree(conditional)
        self._positions = conditional.free.positions[self._plan.order]
        bucket_count = len(self._positions)
        self._tree = lay_out(self._plan, table_graph(terms, conditional.free, 1.0), np.ones(bucket_count))
        # The tree's first tables are its messages. The others are the factors, in the order of `terms`.
        self._offsets = self._tree.graph.offsets[bucket_count:]
        self._weights = self._tree.graph.weights[bucket_count:]
        self._base_offsets = self._offsets.copy()
        self._base_weights = self._weights.copy()
        self._boundary_strides = _build_boundary_strides(terms, conditional)
        self._temperatures = np.minimum(temperatures, 1e300)
        self._watch = Watch(workers)
        self._scratch = np.zeros(lowered.labels.most + WORDS)
        chain_cost = _CALL_COST + _COST_PER_VARIABLE * bucket_count + 2 * self._plan.entries
        self.cost = chain_cost * len(temperatures)

    def update_states(self, states: np.ndarray, rng: np.random.Generator) -> None:
        labels = np.zeros((1, len(self._positions)), np.uint16)
        for state, temperature in zip(states, self._temperatures, strict=True):
            self._offsets[:] = self._base_offsets + self._boundary_strides @ state
            self._weights[:] = self._base_weights / temperature
            pass_up(self._plan, self._tree, self._watch)
            choose(self._tree, rng.random(labels.shape), labels, self._scratch)
            state[self._positions] = labels[0]


def find_blocks(lowered: Lowered, temperature: float, trapped: np.ndarray | None = None) -> list[np.ndarray]:
    """The positions of each block. A block is a union of components that share no factor.

    A component is connected by hard constraints and tight factors, or consists of `trapped` positions.
    Components of high treewidth are left out.
    """
    is_free = lowered.free.numbers >= 0
    tight_scopes = find_tight_scopes(lowered, temperature)
    blocks = _group_components(lowered, _label_components(tight_scopes, is_free), temperature)
    if trapped is None:
        return blocks
    is_trapped = np.zeros_like(is_free)
    is_trapped[trapped] = True
    for block in blocks:
        is_trapped[block] = False
    all_scopes = [term.scopes.positions for term in lowered.potentials if term.scopes.arity > 1]
    return blocks + _group_components(
        lowered, _label_components(all_scopes, is_free & is_trapped), temperature
    )


def _label_components(scope_arrays: Sequence[np.ndarray], is_member: np.ndarray) -> np.ndarray:
    """For each variable, the index of its component of members that scopes connect; -1 if it is isolated."""
    edge_arrays = [np.empty((0, 2), np.int64)]
    for scopes in scope_arrays:
        members = np.where(is_member[scopes], scopes, -1)
        hubs = np.broadcast_to(members.max(axis=1, keepdims=True), members.shape)
        edge_arrays.append(np.column_stack([hubs[members >= 0], members[members >= 0]]))
    edges = np.concatenate(edge_arrays)
    adjacency = csr_array((np.ones(len(edges), bool), tuple(edges.T)), (len(is_member), len(is_member)))
    components = connected_components(adjacency, directed=False)[1]
    return np.where(np.bincount(components)[components] > 1, components, -1)


def _group_components(lowered: Lowered, components: np.ndarray, temperature: float) -> list[np.ndarray]:
    """Color the tractable components, so that the treewidth of a color is that of its components."""
    components = _drop_wide_components(lowered, components, temperature)
    positions = np.flatnonzero(components >= 0)
    if not len(positions):
        return []
    scope_arrays = [components[term.scopes.positions] for term in lowered.potentials]
    members = np.concatenate([scopes[scopes >= 0] for scopes in scope_arrays])
    arities = np.concatenate([np.count_nonzero(scopes >= 0, axis=1) for scopes in scope_arrays])
    colors = colour(len(components), members, np.r_[0, np.cumsum(arities)])[components[positions]]
    return [positions[colors == color] for color in np.unique(colors)]


def _drop_wide_components(lowered: Lowered, components: np.ndarray, temperature: float) -> np.ndarray:
    state_bits = np.bincount(components + 1, np.log2(lowered.labels.counts))[1:]
    is_tractable = np.append(state_bits <= _SMALL_COMPONENT_BITS, False)
    large = np.flatnonzero(~is_tractable[:-1])

    def is_narrow(candidates: np.ndarray) -> bool:
        conditional = _condition_on_boundary(lowered, np.flatnonzero(np.isin(components, candidates)))
        return has_small_junction_tree(conditional, temperature, _MAX_ENTRY_COUNT)

    # Many large components are tested in batches, which may reject some narrow ones.
    for batch in np.array_split(large, min(len(large), _MAX_LARGE_COMPONENT_COUNT)) if len(large) else ():
        is_tractable[batch] = is_narrow(batch)
    return np.where(is_tractable[components], components, -1)


def _condition_on_boundary(lowered: Lowered, positions: np.ndarray) -> Lowered:
    """The factors that touch `positions`, with every other variable clamped to its first label."""
    clamped = np.zeros(lowered.domain.size, np.int32)
    clamped[positions] = -1
    terms = []
    for term in lowered.potentials:
        rows = np.flatnonzero((clamped[term.scopes.positions] < 0).any(axis=1))
        if len(rows):
            terms.append(_select_scopes(term, rows))
    return Lowered(terms, lowered.labels, clamped)


def _select_scopes(term: Term, rows: np.ndarray) -> Term:
    def select_rows(array: np.ndarray) -> np.ndarray:
        return array if len(array) == 1 else array[rows]

    match values := term.values:
        case Tables():
            used, table_indices = np.unique(select_rows(values.which), return_inverse=True)
            values = Tables(values.bank[used], table_indices)
        case Matches():
            values = Matches(select_rows(values.pattern))
        case Targets():
            values = replace(values, target=select_rows(values.target))
    scopes = Listed(term.scopes.positions[rows], term.scopes.domain)
    return Term(scopes, values, select_rows(term.multiplier), select_rows(term.slots))


def _build_boundary_strides(terms: Sequence[Term], conditional: Lowered) -> csr_array:
    """The matrix (factor, variable) that maps a state to each factor's offset within its table."""
    arities, positions, strides, *_ = columns(terms)
    factors = np.repeat(np.arange(len(arities)), arities)
    is_boundary = conditional.free.numbers[positions] < 0
    entries = strides[is_boundary], (factors[is_boundary], positions[is_boundary])
    return csr_array(entries, (len(arities), conditional.domain.size), np.int64)
