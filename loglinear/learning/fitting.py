"""The verb `fit`."""

import warnings
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from ..exact import MAX_MEMORY, Plan, TooLarge
from ..runtime.checks import number_in, one_of, whole_number
from ..runtime.progress import progress_bar
from ..runtime.seeds import Seed, generator
from ..runtime.threads import Workers
from ..sampling import ConvergenceWarning
from .centering import center_features, check_product_precision
from .collinearity import find_collinearity
from .errors import MOST_WEIGHTS
from .examples import Example, as_examples, require_shared
from .identifiability import check_features_vary
from .likelihood import plan_for
from .problem import Problem
from .results import Fit
from .rules import checked_rules
from .scores import score
from .units import natural_units

METHODS = ("auto", "exact", "pseudolikelihood", "pcd")

_QUICK_ENTRIES = 2e7  # Up to this many in all the junction trees, "auto" is exact.
_TREE_ENTRIES, _VARIABLE_ENTRIES = 5e4, 100  # What each tree, and each of its variables, costs besides.


def fit(
    model: Any,
    data: Any = None,
    *,
    method: str = "auto",
    l1: Any = 0.0,
    l2: Any = 0.0,
    fixed: Any = None,
    nonnegative: Any = None,
    valid: Any = None,
    iterations: int = 2000,
    tolerance: float = 1e-7,
    chains: int | None = None,
    sweeps: int = 8,
    max_memory: float = MAX_MEMORY,
    seed: Seed = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Fit:
    """Learn weights: minimise the summed negative log-likelihood at T = 1, plus `l1 ‖w‖₁ + l2 ‖w‖²`.

    See Koller and Friedman, "Probabilistic Graphical Models" (2009), chapter 20.

    Args:
        model: Any model.
        data: States, shape (*batch, *domain.shape); a result of `sample`; a data frame, or a mapping from
            variables to columns. Or (model, labelling) pairs, whose models share their weights; then
            `fit(pairs)` and `fit(models, labellings)` do too.
        method: "exact", "pseudolikelihood" or "pcd" (persistent contrastive divergence). "auto" is exact if
            that is quick, and otherwise pseudolikelihood.
        l1, l2: A number, one per weight, or a mapping from names of features to either.
        fixed: Weights that keep their values: names of features, or a boolean per weight. Infinite ones do.
        nonnegative: Weights that may not fall below 0, given in the same way; True for all.
        valid: Held-out data, to be scored.
        iterations: The most to take.
        tolerance: Stop when several iterations gain less than this many nats. Not for "pcd".
        chains, sweeps: For "pcd": the chains of each model, and the sweeps that they make for each step.
        max_memory: In bytes, for a junction tree.
        seed, threads, progress: As for `sample`.

    Raises:
        ValueError: If a feature with an unpenalized free weight is constant over the feasible states.

    >>> import loglinear as ll
    >>> grid = ll.Grid((4, 4))
    >>> states = ll.sample(ll.ising(grid, 0.3, -0.1), 5000, method="exact", seed=0).states
    >>> result = fit(ll.ising(grid), states)
    >>> result["coupling"], result.method
    (Estimate(coupling: 0.298...(...)), 'exact')
    """
    one_of("method", method, METHODS)
    iterations, sweeps = whole_number("iterations", iterations), whole_number("sweeps", sweeps)
    chains = None if chains is None else whole_number("chains", chains, minimum=2)
    tolerance, rng = number_in("tolerance", tolerance, "[0, inf)"), generator(seed)
    max_memory, workers = number_in("max_memory", max_memory, "(0, inf]"), Workers(threads)
    model, examples = as_examples(model, data)
    rules = checked_rules(model, l1, l2, fixed, nonnegative)
    require_shared(examples, rules.free)
    held = [] if valid is None else as_examples(model, valid)[1]
    require_shared(held, rules.free)
    check_product_precision(examples[0], rules)
    centered = [center_features(example) for example in examples]
    examples = [example for example, _ in centered]
    units = natural_units(examples, [gaps for _, gaps in centered])
    check_features_vary(examples, rules, units)
    method, plans = _resolved(method, examples, max_memory)
    problem = Problem(
        examples, rules, units, find_collinearity(examples, rules), method, plans, chains, sweeps
    )

    with workers, progress_bar(progress, 0, "fitting", "iterations") as bar:
        solution = problem.solve(iterations, tolerance, rng, workers, bar.tick)
    model, warning = model.with_weights(solution.weights), solution.complaint
    if warning:
        warnings.warn(warning, ConvergenceWarning, stacklevel=2)
    held = [replace(each, model=each.model.with_weights(model.weights)) for each in held]
    has_errors = not warning and not rules.l1.any() and rules.free.sum() <= MOST_WEIGHTS
    return Fit(
        model=model,
        converged=warning is None,
        method=method,
        history=solution.history,
        warning=warning,
        held_out=score(held, bool(plans), max_memory, threads) if held else None,
        _free=rules.free,
        _find_errors=partial(problem.errors, solution, int(rng.integers(2**63)), threads)
        if has_errors
        else None,
    )


def _resolved(method: str, examples: list[Example], max_memory: float) -> tuple[str, list[Plan]]:
    """The method, and if it is exact a tree for each example."""
    if method == "exact":
        return method, [plan_for(example, max_memory) for example in examples]
    if method == "auto":
        plans, entries = list[Plan](), _TREE_ENTRIES * len(examples)
        entries += _VARIABLE_ENTRIES * sum(len(example.model.lowered.free.positions) for example in examples)
        with suppress(TooLarge):
            while entries <= _QUICK_ENTRIES:
                if len(plans) == len(examples):
                    return "exact", plans
                plans.append(plan_for(examples[len(plans)], min(max_memory, 8 * _QUICK_ENTRIES)))
                entries += plans[-1].entries
        method = "pseudolikelihood"
    return method, []
