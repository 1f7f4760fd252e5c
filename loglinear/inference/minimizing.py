"""The verb `minimize`."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..exact import MAX_MEMORY, Enumeration
from ..model import Model, require_model
from ..runtime.checks import number_in, one_of, whole_number
from ..runtime.memory import require_memory
from ..runtime.progress import progress_bar
from ..runtime.seeds import Seed, generator
from ..runtime.stopping import Watch
from ..runtime.threads import Workers
from ..sampling.allowed_states import search_feasible_briefly
from ..sampling.starts import default_start, given_start
from ..structure.energy_levels import MAX_SCALE_RATIO, EnergyLevels, compute_magnitude, estimate_step
from ..structure.potentials import apply_weights
from .annealing import anneal
from .cuts import cut
from .icm import descend_by_variables
from .minimum import Minimum
from .moves import expand_labels, jump_labels, swap_labels
from .propagation import max_product
from .rescaling import minimize_rescaled
from .search import Search
from .settings import checked_iteration
from .strategy import SMALL, by_best_methods, by_tree
from .trws import reweight

METHODS = ("auto", "exact", "enumerate", "cut", "expansion", "swap", "jump", "trws", "bp", "icm", "anneal")


class _Options(NamedTuple):
    """The validated arguments of `minimize` that choose and tune the method."""

    method: str
    iterations: int | None
    tolerance: float | None
    damping: float | None
    sweeps: int
    chains: int | None
    max_memory: float


def minimize(
    model: Model,
    *,
    method: str = "auto",
    time_limit: float | None = None,
    init: Any = None,
    iterations: int | None = None,
    tolerance: float | None = None,
    damping: float | None = None,
    sweeps: int = 1000,
    chains: int | None = None,
    max_memory: float = MAX_MEMORY,
    seed: Seed = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Minimum:
    """Look for the state of least energy, which is the most probable one (MAP).

    Args:
        model: Any model.
        method: "auto" picks and chains the others. Exact: "exact" (a junction tree), "enumerate" and, for
            two submodular labels, "cut". For pairwise models: "expansion", "swap", "jump" and "trws", which
            also gives a lower bound. For any model: "bp" (max-product), "icm" and "anneal".
        time_limit: In seconds, not counting compilation. The best state so far is then returned.
        init: A state or an earlier result; for annealing, also one state per run. The new one is no worse.
        iterations: The most rounds of messages, cycles of moves or sweeps of "icm". "auto" sets its own.
        tolerance: For "auto" and "trws", the relative gain or gap that is not worth more work; for "bp",
            the change in a message that counts as settled.
        damping: For "bp", the share of each old message that is kept.
        sweeps, chains: The length and number of runs of annealing: 16 runs, or 1 for a large model.
        max_memory: In bytes, for a junction tree.
        seed, threads, progress: As for `sample`.

    >>> import loglinear as ll
    >>> minimize(ll.from_factors({("a", "b"): [[0.4, 0], [0.3, 0.3]]})).state
    array([0, 0], dtype=int32)
    """
    lowered = require_model(model).lowered
    one_of("method", method, METHODS)
    sweeps, max_memory = whole_number("sweeps", sweeps), number_in("max_memory", max_memory, "(0, inf]")
    iterations, tolerance, damping = checked_iteration(iterations, tolerance, damping)
    chains = None if chains is None else whole_number("chains", chains)
    seconds = math.inf if time_limit is None else number_in("time_limit", time_limit, "(0, inf]")
    init = init.state if isinstance(init, Minimum) else init
    given = None if init is None else given_start(lowered, init, chains)
    with (
        Workers(threads) as workers,
        Watch(workers, seconds) as watch,
        progress_bar(progress, 0, "minimizing", "steps") as bar,
    ):
        step = lowered.keep("energy step", lambda: estimate_step(lowered.potentials))
        search = Search(lowered, watch, bar, generator(seed), step=step or math.inf)
        options = _Options(method, iterations, tolerance, damping, sweeps, chains, max_memory)
        if any(compute_magnitude(potential) > MAX_SCALE_RATIO * step for potential in lowered.potentials):
            terms = apply_weights(model.lowered_features.terms, model.weights)
            minimize_rescaled(search, EnergyLevels(terms, lowered.labels), partial(_solve, options), given)
        else:
            _solve(options, search, given)
        state = lowered.labels.decode(search.state if search.state is not None else search.start())
    return Minimum(
        state=state.reshape(model.domain.shape),
        energy=search.energy,
        lower_bound=min(search.bound, search.energy),
        optimal=search.is_proved,
        method="+".join(search.methods) or "init",
        trace=np.array(search.trace),
        energies=np.array([search.energy]) if search.energies is None else search.energies,
        model=model,
    )


def _solve(options: _Options, search: Search, given: np.ndarray | None) -> None:
    """Run the method of `options`, from the initial states `given` (chain, variable) if there are any."""
    if given is not None:
        search.offer(given[search.lowered.energy(given).argmin()])
    iterations = options.iterations
    cycles = iterations or math.inf
    annealing = partial(_anneal, search, given, options.sweeps, options.chains)
    trws_tolerance = 1e-4 if options.tolerance is None else options.tolerance
    solvers: dict[str, Callable[[], object]] = {
        "auto": partial(by_best_methods, search, options.tolerance, options.max_memory, annealing),
        "exact": partial(by_tree, search, options.max_memory),
        "enumerate": partial(_enumerate, search),
        "cut": partial(cut, search),
        "expansion": partial(expand_labels, search, cycles),
        "swap": partial(swap_labels, search, cycles),
        "jump": partial(jump_labels, search, cycles),
        "trws": partial(reweight, search, iterations or 1000, trws_tolerance, None if iterations else 1e-3),
        "bp": partial(max_product, search, iterations, options.damping, options.tolerance),
        "icm": partial(descend_by_variables, search, iterations or 10**6),
        "anneal": annealing,
    }
    solvers[options.method]()


def _enumerate(search: Search) -> None:
    search.begin("enumerate")
    search.offer(Enumeration(search.lowered).best())
    search.prove()


def _anneal(search: Search, given: np.ndarray | None, sweeps: int, chains: int | None) -> None:
    lowered = search.lowered
    count = chains or (16 if lowered.domain.size * lowered.labels.most <= SMALL else 1)
    require_memory(6.0 * count * lowered.domain.size, "these runs", "use fewer chains")
    if given is None and search.state is not None and _has_rare_feasible_states(search):
        given = search.state[None]
    start = default_start(lowered, count, search.rng, scattered=True) if given is None else given
    anneal(search, np.repeat(start, count, axis=0) if len(start) == 1 else start, sweeps)


def _has_rare_feasible_states(search: Search) -> bool:
    """Whether new starts would take a long search, as under the parity checks of an LDPC code."""
    lowered = search.lowered
    has_constraints = any(
        potential.scopes.arity > 2 and potential.may_forbid for potential in lowered.potentials
    )
    return has_constraints and not search_feasible_briefly(
        lowered, search.rng.integers(lowered.labels.counts)
    )
