"""Loopy belief propagation: exact on a tree, and otherwise an approximation that may not settle.

See Pearl, "Probabilistic Reasoning in Intelligent Systems" (1988), and for its log Z Yedidia, Freeman and
Weiss, "Constructing free-energy approximations and generalized belief propagation algorithms" (2005).
"""

import math
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from ..exact import MAX_MEMORY, JunctionTree, TooLarge
from ..kernels.elementary import LN_2
from ..runtime.progress import Progress
from ..runtime.stopping import OutOfTime, Watch
from ..sampling.allowed_states import search_feasible_briefly
from ..structure.lowered import Lowered
from .answers import Answer
from .cross_check import cross_check_answer
from .edge_sums import sum_edges_for_messages
from .factor_messages import FactorMessages
from .fixed_points import COARSE_TOLERANCE, MAX_ITERATIONS, FixedPoint, FixedPoints, build_single_answer
from .pair_messages import PairMessages
from .search import Search
from .uniqueness import is_bp_contraction

_UNDAMPED = 20  # Iterations. By default, messages that have not settled by then are damped by half.
_MAX_PRODUCT_ITERATIONS = 100
_DECODING_INTERVAL = 5  # Iterations of max-product between evaluations of its state.

type Messages = PairMessages | FactorMessages


def sum_product(
    lowered: Lowered,
    temperature: float,
    iterations: int | None,
    damping: float | None,
    tolerance: float | None,
    watch: Watch,
    progress: Progress,
) -> Answer:
    messages = _build_messages(lowered, watch, temperature)
    iteration_limit = iterations or MAX_ITERATIONS

    def iterate_fixed_points(coarse_tolerance: float) -> Iterator[FixedPoint]:
        for constants, change, converged in _iterate_messages(
            messages, iteration_limit, damping, tolerance, progress
        ):
            if change < coarse_tolerance and not converged:
                coarse_tolerance = 0
                yield _read_fixed_point(lowered, messages, temperature, constants, False)
        yield _read_fixed_point(lowered, messages, temperature, constants, converged)

    def run_restart(state: np.ndarray) -> Iterator[FixedPoint]:
        messages.restart_from(state)
        return iterate_fixed_points(COARSE_TOLERANCE)

    first = next(iterate_fixed_points(0))
    has_cycle = messages.has_cycle()
    if has_cycle and lowered.is_entangled:  # Messages detect only what arc consistency does.
        search_feasible_briefly(lowered, first.probabilities.argmax(axis=1))
    if not has_cycle and not first.converged and iterations is None:
        with suppress(TooLarge):  # On a tree, its two passes are belief propagation with the best schedule.
            tree = JunctionTree(lowered, watch, temperature, MAX_MEMORY)
            first = FixedPoint(tree.marginals(), -tree.total, True)
    if isinstance(messages, PairMessages) and messages.has_parallel_edges:
        reason = "the tables of repeated edges are too large to sum, so they form cycles"
        return Answer("bp", False, first.probabilities, log_partition=first.log_partition, reason=reason)
    if not first.converged or not has_cycle:
        return build_single_answer("bp", first, iteration_limit)
    if is_bp_contraction(lowered, temperature):
        answer = build_single_answer("bp", first, iteration_limit)
    else:
        fixed_points = FixedPoints(lowered, temperature, first, run_restart, needs_feasible=False)
        answer = fixed_points.build_answer("bp", mix=True)
    return cross_check_answer(answer, lowered, temperature, watch)


def max_product(
    search: Search, iterations: int | None, damping: float | None, tolerance: float | None
) -> None:
    search.begin("bp")
    messages = _build_messages(search.lowered, search.watch, None)
    is_scheduled = isinstance(messages, PairMessages) and messages.is_in_tree_order()
    if iterations is None and not is_scheduled and not messages.has_cycle():
        with suppress(TooLarge, OutOfTime):  # Backtracking from the root also breaks ties consistently.
            search.offer(JunctionTree(search.lowered, search.watch).best())
            return
    iteration_limit = iterations or _MAX_PRODUCT_ITERATIONS
    steps = _iterate_messages(messages, iteration_limit, damping, tolerance, search.progress)
    for number, (_, _, converged) in enumerate(steps, 1):
        if converged or number % _DECODING_INTERVAL == 0 or number == iteration_limit or search.is_over:
            search.offer(messages.state())
        if search.is_over:
            break


def _build_messages(lowered: Lowered, watch: Watch, temperature: float | None) -> Messages:
    if lowered.is_entangled or (facts := lowered.pair_facts) is None:
        return FactorMessages(lowered, watch, temperature)
    if facts.has_parallel_edges:
        facts = sum_edges_for_messages(lowered)
    return PairMessages(facts, watch, False, temperature)


def _iterate_messages(
    messages: Messages, count: int, damping: float | None, tolerance: float | None, progress: Progress
) -> Iterator[tuple[float, float, bool]]:
    """After each iteration: the messages' constants, their largest change, and whether they converged."""
    tolerance = max(1e-9, 1000 * messages.rounding) if tolerance is None else tolerance
    progress.expect(count)
    for number in range(count):
        default_damping = 0.5 if number >= _UNDAMPED else 0.0
        constants, _, change = messages.iterate(default_damping if damping is None else damping)
        progress.tick(1)
        yield constants, change, change < tolerance
        if change < tolerance:
            return


def _read_fixed_point(
    lowered: Lowered, messages: Messages, temperature: float, constants: float, converged: bool
) -> FixedPoint:
    """The current beliefs and Bethe log Z, given the `constants` of the latest iteration."""
    energies = messages.beliefs()
    if isinstance(messages, PairMessages):
        energies *= LN_2
    lowest = energies.min(axis=1, keepdims=True)
    if not (np.isfinite(lowest).all() and math.isfinite(constants)):
        search_feasible_briefly(lowered, lowered.free.fixed)  # It names the variable that has no label.
        raise OverflowError(f"the energies over a temperature of {temperature:g} do not fit a float")
    probabilities = np.exp(np.subtract(lowest, energies, out=energies), out=energies)
    sums = probabilities.sum(axis=1, keepdims=True)
    probabilities /= sums
    levels = (lowest - np.log(sums))[:, 0]  # Each variable counts once, however many messages held it.
    if isinstance(messages, PairMessages):
        free_energy = (
            messages.constant / temperature + constants * LN_2 + (1 - messages.sent_backwards) @ levels
        )
    else:
        free_energy = constants + (1 - messages.degrees) @ levels
        probabilities = lowered.free.whole_marginals(probabilities)
    return FixedPoint(probabilities, -float(free_energy), converged)
