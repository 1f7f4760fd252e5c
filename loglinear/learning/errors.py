"""Standard errors of learnt weights.

Their covariance is `H⁻¹ J H⁻¹`, where `H` is the objective's curvature and `J` the covariance of its
gradient: Godambe, "An optimum property of regular maximum likelihood estimation" (1960). For a likelihood
`J = H`. An L2 penalty counts as a Gaussian prior, and adds to both.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy.sparse import coo_array, eye_array

from ..analysis.errors import variance_of_sum
from ..kernels.spin_conditionals import STATES
from ..runtime.memory import require_memory
from ..runtime.progress import progress_bar
from ..runtime.threads import Workers
from .collinearity import HESSIAN_STEP
from .examples import Example, count_states
from .fantasies import Fantasies
from .likelihood import Likelihood
from .pseudolikelihood import Pseudolikelihood
from .rules import Rules
from .units import Units

MOST_WEIGHTS = 2000

_STEP = 1e-4  # Of a weight's reach, for central differences.
_INDEPENDENT = 20  # Neighbourhoods that the data must have room for.
_FLAT = 1e-7  # An eigenvalue of the curvature, as a correlation matrix, that counts as 0.

type Basis = np.ndarray | None  # (free weight, coordinate) if the features are nearly collinear.
Information = tuple[np.ndarray, np.ndarray, Iterator[np.ndarray]]  # H, J, and each example's scores by state


def standard_errors(
    information: Information,
    examples: Sequence[Example],
    weights: np.ndarray,
    rules: Rules,
    units: Units,
    basis: Basis,
) -> np.ndarray:
    """0 for a fixed weight; NaN for one at its bound, or that the data cannot tell from others."""
    (curvature, covariance, scores), free = information, np.flatnonzero(rules.free)
    prior = _project(_project(np.diag(2 * rules.l2[free]), basis).T, basis)
    curvature, covariance = curvature + prior, covariance + prior
    is_seen = np.diag(curvature) > (1e-12 * units.curvature[free] if basis is None else _FLAT)
    scale = is_seen / np.sqrt(np.where(is_seen, np.diag(curvature), 1))
    sizes, directions = np.linalg.eigh(scale[:, None] * (curvature + curvature.T) / 2 * scale)
    is_flat = sizes < _FLAT
    steep = scale[:, None] * directions[:, ~is_flat]
    inverse = steep / sizes[~is_flat] @ steep.T
    is_determined = np.sum(directions[:, is_flat] ** 2, axis=1) < 1e-6
    if basis is not None:
        inverse = basis @ inverse
        is_determined[:] = is_determined.all()
    variances = np.sum((inverse @ covariance) * inverse, axis=1)
    if any(example.chains for example in examples):
        variances *= _inflation(examples, (each @ inverse.T for each in scores))
    is_bound = (rules.nonnegative & (weights < 1e-9 * units.reach))[free]
    is_valid = is_determined & ~is_bound & (variances > 0)
    errors = np.zeros(len(weights))
    errors[free] = np.sqrt(np.where(is_valid, variances, np.nan))
    return errors


def exact_information(
    likelihood: Likelihood,
    examples: Sequence[Example],
    weights: np.ndarray,
    rules: Rules,
    units: Units,
    basis: Basis,
) -> Information:
    def compute_gradient(trial: np.ndarray) -> np.ndarray:
        return _project(likelihood(trial)[1][rules.free], basis)

    curvature = np.array(list(_derivatives(compute_gradient, weights, rules, units, basis)))
    return curvature, curvature, (_project(values, basis) for values in _feature_values(examples, rules))


def sampled_information(
    fantasies: Fantasies, examples: Sequence[Example], weights: np.ndarray, rules: Rules, workers: Workers
) -> Information:
    count = int(rules.free.sum())
    curvature, rows, steps = np.zeros((count, count)), 0, 0
    while steps < 16 or rows < 500 + 50 * count:
        root = fantasies.draw(weights, workers)[1][:, rules.free]
        curvature, rows, steps = curvature + root.T @ root, rows + len(root), steps + 1
    return curvature / steps, curvature / steps, _feature_values(examples, rules)


def pseudo_information(
    objective: Pseudolikelihood,
    examples: Sequence[Example],
    weights: np.ndarray,
    rules: Rules,
    units: Units,
    basis: Basis,
) -> Information:
    """`J` is the scatter of many states. With few it is that of the variables: only neighbours' correlate."""
    count, by_variable = int(rules.free.sum()), count_states(examples) < STATES
    sizes = [example.states.size if by_variable else len(example.states) for example in examples]
    require_memory(24 * count * sum(sizes), "the standard errors", "fit fewer states or weights")

    def slopes_and_losses(at: np.ndarray) -> np.ndarray:
        losses, gradient = objective.losses(at, by_variable)
        return np.concatenate([_project(gradient[rules.free], basis), *map(np.ravel, losses)])

    derivatives = np.array(list(_derivatives(slopes_and_losses, weights, rules, units, basis))).T
    curvature, scores = derivatives[:count], derivatives[count:]
    scores -= scores.mean(axis=0)
    own = np.split(scores, np.cumsum(sizes)[:-1])
    if not by_variable:
        return curvature, scores.T @ scores, iter(own)
    covariance, totals, joined = np.zeros((count, count)), [], 0
    for example, flat in zip(examples, own, strict=True):
        by_site, neighbourhoods = flat.reshape(example.model.domain.size, -1), _neighbourhoods(example)
        covariance += flat.T @ (neighbourhoods @ by_site).reshape(flat.shape)
        totals.append(by_site.sum(axis=0).reshape(-1, count))
        joined += neighbourhoods.nnz * len(example.states)
    if joined * _INDEPENDENT > len(scores) ** 2:
        # Too few independent pieces to show a scatter. With weak interactions, J is H times a scope's size.
        arity = max(
            term.scopes.arity for example in examples for term in example.model.lowered_features.terms
        )
        covariance = arity * curvature
    return curvature, covariance, iter(totals)


def _derivatives(
    function: Callable[[np.ndarray], np.ndarray],
    weights: np.ndarray,
    rules: Rules,
    units: Units,
    basis: Basis,
) -> Iterator[np.ndarray]:
    """With respect to each free weight, or along each column of `basis`."""
    with progress_bar(None, int(rules.free.sum()), "standard errors", "weights") as bar:
        for column, index in enumerate(np.flatnonzero(rules.free)):
            step = np.zeros(len(weights))
            if basis is None:
                length = _STEP * units.reach[index]
                step[index] = length
            else:
                length = HESSIAN_STEP
                step[rules.free] = length * basis[:, column]
            yield (function(weights + step) - function(weights - step)) / (2 * length)
            bar.tick(1)


def _project(gradients: np.ndarray, basis: Basis) -> np.ndarray:
    """`gradients`, shape (..., free weight), in the coordinates of `basis`."""
    return gradients if basis is None else gradients @ basis


def _feature_values(examples: Sequence[Example], rules: Rules) -> Iterator[np.ndarray]:
    """But for a constant, they are the likelihood's scores."""
    for example in examples:
        yield example.model.lowered_features.of_indices(example.states)[:, rules.free]


def _neighbourhoods(example: Example) -> coo_array:
    """(variable, variable): 1 where two share a scope, or are the same."""
    size = example.model.domain.size
    joined = eye_array(size, format="csr")
    for term in example.model.lowered_features.terms:
        positions = term.scopes.positions
        scopes = np.repeat(np.arange(len(positions)), term.scopes.arity)
        members = coo_array((np.ones(positions.size), (scopes, positions.ravel())), (len(positions), size))
        joined += members.T @ members
    return (joined > 0).astype(float)


def _inflation(examples: Sequence[Example], influences: Iterator[np.ndarray]) -> np.ndarray:
    """How many times the correlation along chains raises the variance of each weight."""
    actual, independent = np.zeros((2, 1))
    for example, influence in zip(examples, influences, strict=True):
        residuals = (influence - influence.mean(axis=0)).T
        squares = np.sum(residuals**2, axis=1)
        independent = independent + squares
        if example.chains and len(example.states) > example.chains:
            along = (each.reshape(example.chains, -1) for each in residuals)
            squares = np.array([variance_of_sum(each)[0] for each in along])
        actual = actual + squares
    return np.maximum(actual / np.where(independent > 0, independent, 1), 1)
