"""Importance sampling from a junction tree that has been made small by cloning variables.

A bucket that is too large is split into *mini-buckets*, each with its own clone of the variable. By Hölder's
inequality the relaxed tree bounds Z from above, and its draws, reweighted, estimate Z without bias. See Liu,
Fisher and Ihler, "Probabilistic variational bounds for graphical models" (2015).
"""

import itertools
import math
from contextlib import suppress

import numpy as np

from ..exact.ordering import HOPELESS, Elimination, find_elimination
from ..exact.passes import lay_out, pass_down, pass_up
from ..exact.plans import Plan
from ..kernels.buckets import Tree
from ..kernels.series import count_labels
from ..kernels.table_graph import TableGraph
from ..kernels.tree_draws import propose
from ..runtime.stopping import OutOfTime, Watch
from ..sampling.starts import default_start
from ..structure.colouring import owners
from ..structure.lowered import Lowered
from ..structure.scales import energy_scales
from ..structure.table_graph import table_graph, table_memory
from .answers import Answer
from .averaging import TRUSTED, Effort, pooled
from .search import Search

_ENTRIES = 6e7  # In all the cliques of the relaxed tree.
_MATCHINGS = 8
_WORK = 5e9
_SEARCH = 1e8
_COLD = 0.5  # Of a small step in energy.
_BATCHES = 16
_ENOUGH_DRAWS = 10**5
_TRUSTED_DRAWS = 100  # Effective ones. With fewer, a rare heavy draw may well be missing.
_LARGEST = 2**22  # Bytes of the model's own tables. Larger models need too many clones to be any good.


def suits_mini_buckets(lowered: Lowered) -> bool:
    return lowered.is_entangled and table_memory(lowered.potentials, lowered.labels) < _LARGEST


def sample_by_mini_buckets(
    lowered: Lowered, temperature: float, max_memory: float, effort: Effort, is_total: bool
) -> Answer:
    """The answer's error is that of log Z if `is_total`, and otherwise that of the marginals."""
    size, most = lowered.domain.size, lowered.labels.most
    some_state = default_start(lowered, 1, effort.rng)[0]  # Or the error that there is none.
    relaxed = _Relaxed(lowered, min(temperature, 1e300), max_memory, Watch(effort.workers))
    each = min(max(1, 2**20 // _BATCHES // size), 4096)
    rounds = math.ceil((effort.sweeps or _WORK / relaxed.work / _BATCHES) / each)
    counts, squares, drawn = np.zeros((_BATCHES, size, most)), 0.0, 0
    # Weights count from the heaviest so far, and one allowed state stands in until there is a draw.
    heaviest = -float(lowered.energy(some_state[None])[0]) / min(temperature, 1e300)
    effort.progress.expect(rounds)
    for _ in range(rounds):
        states, logs = relaxed.draw(each * _BATCHES, effort.rng)
        shrink, heaviest = math.exp(min(heaviest - logs.max(), 0)), max(heaviest, logs.max())
        weights, counts = np.exp(logs - heaviest), counts * shrink
        count_labels(states.reshape(_BATCHES, each, size), weights.reshape(_BATCHES, each), counts)
        squares, drawn = squares * shrink**2 + weights @ weights, drawn + len(logs)
        effort.progress.tick(1)
        if not effort.sweeps and counts[:, 0].sum() ** 2 > _ENOUGH_DRAWS * squares:
            break
    if not squares:
        certain = lowered.labels.certain(some_state)
        return Answer("mini-buckets", False, certain, certain + np.inf, heaviest)
    mass = counts[:, 0].sum()
    effective, value = mass**2 / squares, heaviest + math.log(mass / drawn)
    probabilities, errors = pooled(counts / counts.max() * drawn)
    error = math.sqrt(max(1 / effective - 1 / drawn, 0))
    if not (converged := bool(effective >= _TRUSTED_DRAWS)):
        error = max(error, (relaxed.upper_bound - value) / 3)
    converged &= is_total or bool(errors.max() < TRUSTED)
    return Answer(
        "mini-buckets", converged, probabilities, errors, value, error if is_total else errors.max()
    )


def search_by_mini_buckets(search: Search, max_memory: float) -> None:
    """Draws from a cold relaxed tree are good states, and its bound on Z bounds the least energy."""
    search.begin("mini-buckets")
    lowered, temperature = search.lowered, _COLD * energy_scales(search.lowered).finest
    search.start()
    with suppress(OutOfTime):
        relaxed = _Relaxed(lowered, temperature, max_memory, search.watch)
        bound = -temperature * relaxed.upper_bound
        search.bound = max(search.bound, bound - 1e-9 * abs(bound))
        states = relaxed.draw(max(1, int(_WORK / 50 / relaxed.work)), search.rng)[0]
        search.offer(states[lowered.energy(states).argmin()])


class _Relaxed:
    def __init__(self, lowered: Lowered, temperature: float, max_memory: float, watch: Watch) -> None:
        self._lowered, self._temperature = lowered, temperature
        found = find_elimination(lowered, (), HOPELESS, _SEARCH)
        self._order = (
            found.order if isinstance(found, Elimination) else np.arange(len(lowered.free.positions))
        )
        graph = table_graph(lowered.potentials, lowered.free, temperature)
        for size in 24, 22, 21, 20, 19, 18, 16, 14, 12, 8, 4, 0:
            plan, members, self._clones = _split(graph, self._order, 2**size)
            if plan.entries <= _ENTRIES and plan.memory <= max_memory:
                break
        cloned = graph._replace(counts=plan.counts, members=members)
        self._tree, self.upper_bound = _matched(plan, cloned, self._clones, lowered.labels.most, watch)
        self.work = 3.0 * len(self._tree.graph.members) + 30.0 * plan.counts.sum() + 100  # Of one draw.

    def draw(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """States as label indices, and the logarithms of their weights, whose mean is Z."""
        lowered, uniforms = self._lowered, rng.random((count, len(self._order)))
        labels, surprises = np.zeros((count, self._clones[-1]), np.uint16), np.zeros(count)
        propose(self._tree, self._clones, uniforms, labels, surprises, np.empty((2, lowered.labels.most)))
        states = lowered.free.whole_states(labels[:, self._clones[np.argsort(self._order)]])
        return states, surprises - lowered.energy(states) / self._temperature


def _split(graph: TableGraph, order: np.ndarray, largest: int) -> tuple[Plan, np.ndarray, np.ndarray]:
    """A plan for the clones, the graph's members as clones, and where each step's clones begin."""
    counts, steps = graph.counts[order].tolist(), np.argsort(order)[graph.members].tolist()
    scopes = [frozenset(steps[start:end]) for start, end in itertools.pairwise(graph.starts.tolist())]
    buckets: list[list[int]] = [[] for _ in counts]  # Of tables. Each clone's message is one more.
    for table, scope in enumerate(scopes):
        if scope:
            buckets[min(scope)].append(table)
    homes, originals, first_message = {}, list[int](), len(scopes)
    for step, tables in enumerate(buckets):
        cliques = [frozenset([step])]
        for table in sorted(tables, key=lambda table: -len(scopes[table])):
            fits = (
                len(each) == 1
                or scopes[table] <= each
                or math.prod(counts[v] for v in each | scopes[table]) <= largest
                for each in cliques
            )
            place = next(itertools.compress(itertools.count(), fits), len(cliques))
            cliques[place : place + 1] = [scopes[table].union(*cliques[place : place + 1])]
            homes[table] = len(originals) + place
        for clique in cliques:
            if len(clique) > 1:
                buckets[min(clique - {step})].append(len(scopes))
            scopes.append(clique - {step})
            originals.append(step)
    # A table means the clones that its message will meet on its way to the root.
    meanings: dict[int, dict[int, int]] = {}
    for clone in reversed(range(len(originals))):
        message = first_message + clone
        meanings[clone] = {step: meanings[homes[message]][step] for step in scopes[message]} | {
            originals[clone]: clone
        }
    separators = [sorted(meanings[clone].values())[1:] for clone in range(len(originals))]
    members = [
        meanings[homes[table]][step] for table, step in zip(owners(graph.starts).tolist(), steps, strict=True)
    ]
    starts, flat = np.cumsum([0, *map(len, separators)]), np.fromiter(itertools.chain(*separators), np.int64)
    plan = Plan(np.arange(len(originals)), np.array(counts, np.int64)[originals], starts, flat)
    return plan, np.array(members, np.int64), np.searchsorted(originals, np.arange(len(counts) + 1))


def _matched(
    plan: Plan, graph: TableGraph, clones: np.ndarray, most: int, watch: Watch
) -> tuple[Tree, float]:
    """Shift energy among a variable's clones until they agree. Returns the tree and its bound on log Z."""
    size, siblings = len(plan.order), owners(clones)
    heats = 1 / np.diff(clones)[siblings]
    shifted = TableGraph(  # Each clone gets one more table, whose entries come first.
        plan.counts,
        np.r_[np.arange(size), size + graph.starts],
        np.r_[np.arange(size), graph.members],
        np.r_[np.ones(size, np.int64), graph.strides],
        np.r_[most * np.arange(size), most * size + graph.offsets],
        np.r_[np.ones(size), graph.weights],
        np.r_[np.zeros(most * size), graph.entries],
    )
    tree = lay_out(plan, shifted, heats)
    shifts = tree.graph.entries[: most * size].reshape(size, most)
    best, bound, step = shifts.copy(), math.inf, 1.0
    for _ in range(_MATCHINGS * (size >= len(clones))):
        if (upper := -pass_up(plan, tree, watch)) < bound:
            logs = np.log(pass_down(plan, tree, watch, most) + 1e-9) * heats[:, None]
            best = shifts.copy()
            bound = upper
            slope = logs - np.add.reduceat(logs, clones[:-1])[siblings] * heats[:, None]
        else:
            step /= 2
        shifts[:] = best + step * slope
    shifts[:] = best
    return tree, -pass_up(plan, tree, watch)
