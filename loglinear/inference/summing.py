"""The verbs `marginals` and `log_partition`, which both sum over states."""

from contextlib import suppress
from typing import Any

from ..exact import MAX_MEMORY, TooLarge, exact_solver, split_into_cases
from ..model import Model, require_model
from ..runtime.checks import number_in, one_of, one_temperature
from ..runtime.progress import progress_bar
from ..runtime.seeds import Seed, generator
from ..runtime.stopping import Watch
from ..runtime.threads import Workers
from ..sampling.choosing import CLUSTER_METHODS
from ..structure.lowered import Lowered
from .answers import Answer
from .averaging import Effort, average, average_by_best_method
from .mean_field import mean_field
from .mini_buckets import sample_by_mini_buckets, suits_mini_buckets
from .propagation import sum_product
from .results import LogPartition, Marginals
from .settings import checked_iteration, checked_sampling
lazy from .importance import anneal_for_log_partition

_EXACT = ("exact", "enumerate")
_ITERATIVE = ("bp", "mean-field")
_SHARED = ("auto", *_EXACT, *_ITERATIVE, "mini-buckets")
MARGINAL_METHODS = (*_SHARED, "gibbs", "metropolis", *CLUSTER_METHODS, "blocks", "tempering")
PARTITION_METHODS = (*_SHARED, "ais")


def marginals(
    model: Model,
    *,
    temperature: float = 1.0,
    method: str = "auto",
    iterations: int | None = None,
    tolerance: float | None = None,
    damping: float | None = None,
    sweeps: int | None = None,
    chains: int | None = None,
    max_memory: float = MAX_MEMORY,
    seed: Seed = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Marginals:
    """The probability of every label of every variable.

    Args:
        model: Any model.
        temperature: Above 0, possibly infinite.
        method: "auto" is exact if it can be, and otherwise samples. Exact: "exact" (a junction tree) and
            "enumerate". Approximate: "bp" (loopy belief propagation), "mean-field", "mini-buckets", and
            averages over chains by "gibbs" or another of `sample`'s methods.
        iterations: The most that "bp" or "mean-field" may take from each start; by default 500.
        tolerance: The change in a message or a probability below which they have converged.
        damping: For "bp", the share of each old message that is kept. By default none, and a half if the
            messages are slow to settle.
        sweeps: Of each chain, after its burn-in. By default, enough for errors of about 0.002 if ten seconds'
            work allows.
        chains: Independent chains, at least 2.
        max_memory: In bytes, for a junction tree.
        seed, threads, progress: As for `sample`.

    >>> import loglinear as ll
    >>> model = ll.from_factors({("a", "b"): [[3, 1], [1, 5]]})
    >>> marginals(model)["a"], marginals(model.condition({"b": 0}))["a"]
    (array([0.4, 0.6]), array([0.75, 0.25]))
    """
    one_of("method", method, MARGINAL_METHODS)
    settings = checked_iteration(iterations, tolerance, damping), checked_sampling(sweeps, chains)
    answer = _sum(model, temperature, method, *settings, max_memory, seed, threads, progress, is_total=False)
    shape = (*model.domain.shape, model.lowered.labels.most)
    return Marginals(
        probabilities=answer.probabilities.reshape(shape),
        errors=None if answer.errors is None else answer.errors.reshape(shape),
        exact=answer.method in _EXACT,
        converged=answer.converged,
        method=answer.method,
        temperature=float(temperature),
        model=model,
        _max_memory=max_memory,
        _reason=answer.reason,
    )


def log_partition(
    model: Model,
    *,
    temperature: float = 1.0,
    method: str = "auto",
    iterations: int | None = None,
    tolerance: float | None = None,
    damping: float | None = None,
    sweeps: int | None = None,
    chains: int | None = None,
    max_memory: float = MAX_MEMORY,
    seed: Seed = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> LogPartition:
    """The natural logarithm of `Z = sum exp(-E(x) / T)`, over the states that agree with any evidence.

    Args:
        method: "auto" is exact if it can be, and otherwise "ais": annealed importance sampling, with an
            error. A small model with hard constraints gets "mini-buckets" first. "bp" gives the Bethe
            approximation, and "mean-field" a lower bound.
        sweeps: For "ais", those of each chain from hot to cold. By default, up to ten seconds' work.

    The other arguments are as for `marginals`.

    >>> import loglinear as ll
    >>> log_partition(ll.from_factors({("a", "b"): [[3, 1], [1, 5]]}))  # log 10
    LogPartition(2.302585093, exact, method 'exact')
    """
    one_of("method", method, PARTITION_METHODS)
    settings = checked_iteration(iterations, tolerance, damping), checked_sampling(sweeps, chains)
    answer = _sum(model, temperature, method, *settings, max_memory, seed, threads, progress, is_total=True)
    is_exact = answer.method in _EXACT
    return LogPartition(
        answer.log_partition, answer.error, is_exact, answer.converged, answer.method, answer.reason
    )


def _sum(
    model: Model,
    temperature: float,
    method: str,
    iteration: tuple[Any, ...],
    sampling: tuple[int | None, int | None],
    max_memory: float,
    seed: Seed,
    threads: int | None,
    progress: bool | None,
    *,
    is_total: bool,
) -> Answer:
    """log Z if `is_total`, and otherwise the marginals."""
    lowered, temperature = require_model(model).lowered, one_temperature(temperature)
    method, rng = _resolved(lowered, method, max_memory), generator(seed)
    title = "log Z" if is_total else "marginals"
    with Workers(threads) as workers, progress_bar(progress, 0, title, "steps") as bar:
        effort = Effort(*sampling, rng, workers, bar)
        if method in _EXACT:
            solver = exact_solver(method, lowered, Watch(workers), temperature, max_memory, bar)
            if is_total:
                return Answer(method, True, log_partition=solver.log_partition(), error=0.0)
            return Answer(method, True, solver.marginals())
        if method in _ITERATIVE:
            return _iterate(lowered, temperature, method, iteration, effort)
        if method in ("auto", "mini-buckets", "ais"):
            return _by_best_samples(lowered, temperature, method, max_memory, effort, is_total)
        return average(lowered, temperature, [method], effort)


def _resolved(lowered: Lowered, method: str, max_memory: float) -> str:
    """ "auto" becomes "exact" if the tree fits."""
    max_memory = number_in("max_memory", max_memory, "(0, inf]")
    if method == "auto":
        with suppress(TooLarge):
            split_into_cases(lowered, max_memory)
            return "exact"
    return method


def _by_best_samples(
    lowered: Lowered, temperature: float, method: str, max_memory: float, effort: Effort, is_total: bool
) -> Answer:
    """Hard constraints trap chains, so there "auto" first tries independent draws from a relaxed tree."""
    by_chains = anneal_for_log_partition if is_total else average_by_best_method
    if method == "mini-buckets":
        return sample_by_mini_buckets(lowered, temperature, max_memory, effort, is_total)
    if method != "auto" or not suits_mini_buckets(lowered):
        return by_chains(lowered, temperature, effort)
    drawn = sample_by_mini_buckets(lowered, temperature, max_memory, effort, is_total)
    if drawn.converged:
        return drawn
    chained = by_chains(lowered, temperature, effort)
    if chained.converged or not is_total:
        # Stuck chains can agree on a wrong answer, so their errors count threefold.
        return chained if chained.converged or 3 * chained.error < drawn.error else drawn
    return max(drawn, chained, key=lambda answer: answer.log_partition)  # Both err by missing states.


def _iterate(
    lowered: Lowered, temperature: float, method: str, iteration: tuple[Any, ...], effort: Effort
) -> Answer:
    iterations, tolerance, damping = iteration
    watch = Watch(effort.workers)
    if method == "bp":
        return sum_product(lowered, temperature, iterations, damping, tolerance, watch, effort.progress)
    return mean_field(lowered, temperature, iterations, tolerance, watch, effort.progress)
