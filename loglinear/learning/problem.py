"""One learning problem: which objective each method descends, and where its errors come from."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..exact import Plan
from ..runtime.threads import Workers
from ..sampling.walls import walled_in
from .collinearity import Collinearity, compute_whitening_basis, count_exact_dependences
from .descent import better_start
from .errors import exact_information, pseudo_information, sampled_information, standard_errors
from .examples import Example, count_states
from .fantasies import Fantasies
from .identifiability import check_objective_varies, find_nonlocal_weights
from .infinity import runaways
from .lbfgs import Objective
from .likelihood import Likelihood
from .persistent import Solution, persist
from .pseudolikelihood import Pseudolikelihood
from .rescaling import descend_with_rescaling
from .rules import Rules, name_weights
from .units import Units
from .whitening import descend_with_whitening

_PCD_START_ITERATIONS = 500
_PCD_START_TOLERANCE = 1e-7


@dataclass(frozen=True)
class Problem:
    examples: list[Example]
    rules: Rules
    units: Units
    collinearity: Collinearity | None
    method: str
    plans: list[Plan]  # For "exact"
    chains: int | None  # For "pcd", as is the next
    sweeps: int

    def solve(
        self,
        iterations: int,
        tolerance: float,
        rng: np.random.Generator,
        workers: Workers,
        tick: Callable[[int], object],
    ) -> Solution:
        if self.method == "exact":
            likelihood = Likelihood(self.examples, self.plans, workers)
            solution = self._descend(likelihood, iterations, tolerance, tick)
            self._check_identifiability(likelihood, solution)
            return solution
        objective = Pseudolikelihood(self.examples, workers)
        if self.method == "pseudolikelihood":
            solution = self._descend(objective, iterations, tolerance, tick)
        else:
            solution = self._descend(
                objective, _PCD_START_ITERATIONS, _PCD_START_TOLERANCE, tick, must_finish=False
            )
        # Both methods learn from changes of one variable, which do not connect all states if the chain is
        # reducible.
        messages = (walled_in(example.model.lowered, workers) for example in self.examples)
        reducibility = next(filter(None, messages), None)
        if reducibility is None:
            self._check_identifiability(objective, solution)
        if self.method == "pcd" and not solution.complaint:
            fantasies = Fantasies(self.examples, solution.weights, self.chains, self.sweeps, rng, workers)
            solution = persist(
                self.examples,
                solution.weights,
                self.rules,
                solution.units,
                iterations,
                fantasies,
                workers,
                tick,
            )
        elif not solution.complaint:
            solution = replace(solution, complaint=self._describe_nonlocal_weights(objective, solution))
        if reducibility is not None:
            return replace(solution, complaint=f"{reducibility}; use method='exact'")
        return solution

    def errors(self, solution: Solution, seed: int, threads: int | None) -> np.ndarray:
        examples, weights, rules, units = self.examples, solution.weights, self.rules, solution.units
        basis = None
        if self.collinearity is not None and not count_exact_dependences(self.collinearity.root):
            basis = compute_whitening_basis(self.collinearity.root)
        with Workers(threads) as workers:
            if self.method == "exact":
                likelihood = Likelihood(examples, self.plans, workers)
                information = exact_information(likelihood, examples, weights, rules, units, basis)
            elif self.method == "pseudolikelihood":
                objective = Pseudolikelihood(examples, workers)
                information = pseudo_information(objective, examples, weights, rules, units, basis)
            else:
                fantasies = Fantasies(
                    examples, weights, self.chains, 2 * self.sweeps, np.random.default_rng(seed), workers
                )
                information = sampled_information(fantasies, examples, weights, rules, workers)
        return np.hypot(standard_errors(information, examples, weights, rules, units, basis), solution.noise)

    def _check_identifiability(self, objective: Objective, solution: Solution) -> None:
        check_objective_varies(
            objective, self.examples, solution.weights, self.rules, solution.units, self.method == "exact"
        )

    def _describe_nonlocal_weights(self, objective: Objective, solution: Solution) -> str | None:
        indices = find_nonlocal_weights(
            objective, self.examples, solution.weights, self.rules, solution.units
        )
        if not len(indices):
            return None
        return (
            f"the pseudolikelihood does not depend on {name_weights(self.examples[0].model, indices)}: the "
            "feature differs only between modes that single-site updates do not connect; use method='exact'"
        )

    def _describe_collinearity(self, collinearity: Collinearity, iteration_count: int) -> str:
        failure = f"the optimum was not reached in {iteration_count:,} iterations"
        if self.method == "pcd":
            failure = "PCD cannot resolve the optimum, and the weights are those of the pseudolikelihood"
        return (
            f"{failure}: the features of {name_weights(self.examples[0].model, collinearity.indices)} are "
            "nearly collinear; center the labels and scales, or list one of these weights in fixed="
        )

    def _descend(
        self,
        objective: Objective,
        iterations: int,
        tolerance: float,
        tick: Callable[[int], object],
        must_finish: bool = True,
    ) -> Solution:
        model = self.examples[0].model
        start = better_start(objective, model.weights, self.rules)
        if self.collinearity is None:
            descent, units = descend_with_rescaling(
                objective, start, self.rules, self.units, iterations, tolerance, tick
            )
        else:
            descent, units = descend_with_whitening(
                objective, start, self.rules, self.units, self.collinearity, iterations, tolerance, tick
            )
        complaint = None
        if len(infinite := runaways(objective, descent, self.rules, self.units)):
            kind = {"exact": "likelihood", "pcd": "pseudolikelihood, from which PCD starts,"}.get(
                self.method, self.method
            )
            complaint = (
                f"the optimum is at infinity: the {kind} keeps rising with the size of "
                f"{name_weights(model, infinite)}. Some pattern always or never occurs in the data; "
                "add a penalty such as l2=0.1, or more data"
            )
            if max(np.size(feature.weight) for feature in model.features) > 100 * count_states(self.examples):
                complaint += (
                    ". An array as weight= is a weight for each scope; fixed multipliers go in scale="
                )
        elif self.collinearity is not None and (self.method == "pcd" or not descent.converged):
            complaint = self._describe_collinearity(self.collinearity, len(descent.history) - 1)
        elif must_finish and not descent.converged:
            complaint = (
                f"the optimum was not reached in {len(descent.history) - 1:,} iterations; "
                "raise iterations=, or add a penalty such as l2=0.1"
            )
        return Solution(descent.weights, np.zeros(len(start)), descent.history, complaint, units)
