"""One junction tree for many sets of tables on the same scopes, as learning needs."""

from collections.abc import Sequence

import numpy as np

from ..domains import Scopes
from ..runtime.stopping import Watch
from ..structure.lowered import Lowered
from ..structure.table_graph import table_graph
from .junction_tree import blank_tables
from .passes import lay_out, pass_down, pass_up
from .plans import Plan


class Expectations:
    """Tables go in and come out flat: those of every scope of every family, end to end."""

    def __init__(self, lowered: Lowered, plan: Plan, families: Sequence[Scopes]) -> None:
        """Each scope must lie within a clique of `plan`."""
        blanks = blank_tables(families, lowered.labels)
        graph = table_graph([*blanks, *blanks], lowered.free, 1.0)  # First the queries, then the energies.
        tree = lay_out(plan, graph, np.ones(len(plan.order)), sum(map(len, families)))
        self._plan, self._most, self._room = plan, lowered.labels.most, len(tree.graph.entries)
        self._tree = tree._replace(graph=tree.graph._replace(entries=np.empty(0)))

    def __call__(self, energies: np.ndarray, watch: Watch) -> tuple[float, np.ndarray]:
        """log Z, and the probability of every entry."""
        entries, count = np.zeros(self._room), len(energies)
        entries[count : 2 * count] = energies
        tree = self._tree._replace(graph=self._tree.graph._replace(entries=entries))
        total = pass_up(self._plan, tree, watch)
        pass_down(self._plan, tree, watch, self._most)
        return -total, entries[:count]
