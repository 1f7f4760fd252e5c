"""A model's lowered forms. Each is worked out when first needed, and kept."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from ..domains import Bonds as GridBonds
from ..domains import Grid, Labels
from ..domains.grid import Offset
from ..kernels.bonds import Bonds
from ..kernels.gauges import Gauges
from .evaluation import Evaluator
from .factor_graph import FactorGraph, factor_graph
from .order import Order, find_order, is_connected
from .pair_facts import PairFacts
from .pair_graph import pair_graph
from .pairwise import Pairwise, as_pairwise
from .potts_bonds import potts_bonds, spin_bonds
from .products import Products, as_products
from .spins import Spins, as_spins, edge_list, lattice_couplings
from .table_graph import FreeVariables, free_variables
from .terms import Term

Form = TypeVar("Form")


class Lowered:
    def __init__(self, potentials: Sequence[Term], labels: Labels, clamped: np.ndarray | None) -> None:
        self.potentials, self.labels, self.domain = potentials, labels, labels.domain
        self.clamped = clamped  # Per variable: its label index, or -1 if it is free
        self._kept: dict[Hashable, Any] = {}

    @cached_property
    def _evaluator(self) -> Evaluator:
        """Built on first use: it allocates per site, and memory checks must come first."""
        return Evaluator(self.potentials, self.labels, 1)

    def energy_of_values(self, values: np.ndarray) -> np.ndarray:
        if self.clamped is None:
            return self._evaluator.of_values(values)[:, 0]
        return self.energy(self._evaluator.encode(values))

    def energy(self, indices: np.ndarray) -> np.ndarray:
        """Energies of label indices (state, variable)."""
        energy = self._evaluator.of_indices(indices)[:, 0]
        if self.clamped is not None:
            energy[((indices != self.clamped) & (self.clamped >= 0)).any(axis=1)] = np.inf
        return energy

    def keep(self, key: Hashable, build: Callable[[], Form]) -> Form:
        """For forms that belong to one algorithm."""
        if key not in self._kept:
            self._kept[key] = build()
        return self._kept[key]

    @cached_property
    def spins(self) -> Spins | None:
        return as_spins(self.potentials, self.labels, self.clamped)

    @cached_property
    def couplings(self) -> dict[Offset, np.ndarray] | None:
        """J by offset, if this is a two-label pairwise model on a lattice."""
        if self.spins is None or not isinstance(self.domain, Grid):
            return None
        return lattice_couplings(self.spins.bonds, self.domain)

    @cached_property
    def products(self) -> Products | None:
        return as_products(self.potentials, self.labels)

    @cached_property
    def pairwise(self) -> Pairwise | None:
        return as_pairwise(self.potentials, self.labels, self.clamped)

    @cached_property
    def pair_facts(self) -> PairFacts | None:
        graph = pair_graph(self.potentials, self.labels, self.clamped)
        return None if graph is None else PairFacts(graph, None if self.labels.shared else self.labels.counts)

    @cached_property
    def bonds(self) -> Bonds | None:
        """The form for cluster updates, if this is an Ising or Potts model."""
        if self.spins is not None:
            return spin_bonds(self.spins, self.labels, self.order.flipped)
        return potts_bonds(self.potentials, self.labels, self.clamped)

    @cached_property
    def factor_graph(self) -> FactorGraph:
        return factor_graph(self.potentials, self.labels, self.clamped)

    @cached_property
    def free(self) -> FreeVariables:
        return free_variables(self.labels, self.clamped)

    @cached_property
    def order(self) -> Order:
        return find_order(self.potentials, self.labels, self.spins, self.couplings)

    @cached_property
    def gauges(self) -> Gauges:
        order, signs = self.order, np.ones(self.domain.size, np.int8)
        if order.flipped is not None:
            signs[order.flipped] = -1
        return Gauges(order.values, self.labels.which.astype(np.uint32), signs, order.name == "potts")

    @cached_property
    def is_entangled(self) -> bool:
        """Whether a constraint ties variables together, so that single-site moves may be walled in."""
        return any(each.scopes.arity > 1 and each.may_forbid for each in self.potentials)

    @cached_property
    def is_frustrated(self) -> bool:
        """Whether the interactions conflict, as far as can be told. Higher-order ones count as doing so."""
        return self.order.is_frustrated or any(each.scopes.arity > 2 for each in self.potentials)

    @cached_property
    def is_connected(self) -> bool:
        pairs = [each for each in self.potentials if each.scopes.arity == 2]
        for pair in pairs:
            if isinstance(pair.scopes, GridBonds) and pair.multiplier.all():
                units = np.eye(len(self.domain.shape), dtype=int).tolist()
                if all(tuple(unit) in pair.scopes.offsets for unit in units):
                    return True
        return is_connected(
            self.domain.size, edge_list([(pair.scopes, pair.multiplier) for pair in pairs])[0]
        )

    @cached_property
    def is_rugged(self) -> bool:
        """Whether a chain might be trapped in a state that is more than a mirror image of the right one."""
        if self.spins is None:
            competing = self.clamped is not None or any(each.scopes.arity == 1 for each in self.potentials)
            # Potts transitions are of first order, but for up to four labels in two dimensions.
            flat = isinstance(self.domain, Grid) and sum(length > 1 for length in self.domain.shape) <= 2
            competing |= self.order.name == "potts" and (self.labels.most > 4 or not flat)
        else:
            field = self.spins.field
            mixed = field.min() < 0 < field.max() or (self.order.flipped is not None and field.any())
            competing = self.spins.pinned is not None or bool(mixed)
        return competing or self.is_frustrated or self.is_entangled or not self.is_connected
