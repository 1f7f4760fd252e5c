"""The mean-field approximation. Its log Z is a lower bound."""

from collections.abc import Iterator

import numpy as np

from ..kernels.mean_field import Field, update_field
from ..runtime.progress import Progress
from ..runtime.stopping import Watch
from ..sampling.starts import default_start
from ..structure.colouring import grouped, owners
from ..structure.lowered import Lowered
from ..structure.table_graph import constant_energy, table_graph
from .answers import Answer
from .cross_check import cross_check_answer
from .fixed_points import COARSE_TOLERANCE, MAX_ITERATIONS, FixedPoint, FixedPoints, build_single_answer
from .uniqueness import is_mean_field_contraction

_TOLERANCE = 1e-7
_MAX_BRIEF_ENTRIES = 10**4  # Up to this many per sweep, handing it to another thread would take longer.


def mean_field(
    lowered: Lowered,
    temperature: float,
    iterations: int | None,
    tolerance: float | None,
    watch: Watch,
    progress: Progress,
) -> Answer:
    """Under hard constraints, each start is certain of a feasible state, so no other gets any probability."""
    free = lowered.free
    start = default_start(lowered, 1, np.random.default_rng(0))[0]
    graph = table_graph(lowered.potentials, free, temperature)
    size = len(free.positions)
    label_count = lowered.labels.most
    scratch = np.zeros(size, np.int64), graph.counts.copy(), np.empty((2, label_count)), np.ones(size, bool)
    field = Field(
        *grouped(graph.members, size), owners(graph.starts), np.empty((size, label_count)), *scratch
    )
    iteration_limit = iterations or MAX_ITERATIONS
    final_tolerance = _TOLERANCE if tolerance is None else tolerance
    max_arity = int(np.diff(graph.starts).max(initial=1))
    is_brief = len(graph.members) * label_count**max_arity <= _MAX_BRIEF_ENTRIES
    constant = constant_energy(graph)

    def find_fixed_point(tolerance: float) -> FixedPoint:
        change = 0.0
        progress.expect(iteration_limit)
        for remaining in reversed(range(iteration_limit)):
            # Most of an image converges long before the rest. Only a full sweep can confirm the end.
            is_full_sweep = change < tolerance or not remaining
            if is_full_sweep:
                field.is_stale[:] = True
            change, free_energy = watch.run(update_field, graph, field, tolerance, is_brief=is_brief)
            progress.tick(1)
            if converged := is_full_sweep and change < tolerance:
                break
        return FixedPoint(free.whole_marginals(field.chances), -free_energy - constant, converged)

    def run_restart(state: np.ndarray) -> Iterator[FixedPoint]:
        field.chances[:] = lowered.labels.certain(state[free.positions])
        yield (coarse := find_fixed_point(max(COARSE_TOLERANCE, final_tolerance)))
        if coarse.converged:
            yield find_fixed_point(final_tolerance)

    field.chances[:] = lowered.labels.certain(start[free.positions])
    first = find_fixed_point(final_tolerance)
    if not first.converged or is_mean_field_contraction(lowered, temperature):
        return build_single_answer("mean-field", first, iteration_limit)
    # A mixture would be neither a product distribution nor a bound on log Z.
    fixed_points = FixedPoints(lowered, temperature, first, run_restart, lowered.is_entangled)
    return cross_check_answer(fixed_points.build_answer("mean-field", mix=False), lowered, temperature, watch)
