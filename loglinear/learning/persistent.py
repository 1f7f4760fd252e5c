"""Persistent contrastive divergence: `E[F]` in the likelihood's gradient is from chains that never restart.

See Younes, "Parametric inference for imperfectly observed Gibbsian fields" (1989), and Tieleman, "Training
restricted Boltzmann machines using approximations to the likelihood gradient" (2008). Each step is a damped
Newton step, with the covariance of the features in earlier draws for a Hessian, so there is no learning rate
to tune. The result is the average of the steps (Polyak and Juditsky, 1992).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..runtime.threads import Workers
from .barriers import Barriers, find_barriers
from .descent import descend
from .examples import Example, feature_sums
from .fantasies import Fantasies
from .rules import Rules
from .units import Units

_FIRST_ROUND = 64  # Steps.
_BLOCKS = 8  # Of steps in a round.
_BURN_IN_BLOCKS = 2  # Left out of the average.
_SMALL_REACH = 0.1  # Relative to the weight that gives the feature's gap an energy of 1.
_MAX_GRADIENT_SCORE = 5  # Statistical standard errors.
_MAX_GAIN = 1  # Nats.
_ENOUGH_ROWS = 256  # Draws that make a covariance.
_TOLERANCE = 0.04  # The Monte Carlo variance that is aimed at, as a share of the statistical one.


@dataclass(frozen=True)
class Solution:
    weights: np.ndarray
    noise: np.ndarray  # The standard error of each from Monte Carlo alone
    history: np.ndarray
    complaint: str | None
    units: Units  # Rescaled for `weights`


def persist(
    examples: Sequence[Example],
    start: np.ndarray,
    rules: Rules,
    units: Units,
    steps: int,
    fantasies: Fantasies,
    workers: Workers,
    tick: Callable[[int], object],
) -> Solution:
    """Go on in rounds, each as long as all before it, until the average over one is precise enough."""
    sums = feature_sums(examples)
    recent = [fantasies.draw(start, workers)[1] for _ in range(4)]
    barriers = find_barriers(start, np.einsum("ij,ij->j", recent[-1], recent[-1]), rules, units)
    units = barriers.units
    weights, history, most_sweeps = start, list[float](), 16 * fantasies.sweeps
    while True:
        length = max(_FIRST_ROUND, len(history))
        length = length if len(history) + 2 * length <= steps else steps - len(history)
        blocks, zeros = np.zeros((_BLOCKS, len(start))), np.zeros(len(start))
        which = np.arange(length) * _BLOCKS // length
        gradient_sum = np.zeros(len(start))
        for block in which:
            recent = recent[-max(1, min(_ENOUGH_ROWS // len(recent[0]), 16)) :]
            root = np.concatenate(recent, dtype=np.float64) / len(recent) ** 0.5
            expected, rows = fantasies.draw(weights, workers)
            move, is_zero, gain = _newton_step(weights, sums - expected, root, barriers)
            weights = weights + 0.5 * min(1, (16 / (1 + len(history))) ** 0.5) * move
            blocks[block] += rules.select_free(weights)
            zeros += is_zero
            if block >= _BURN_IN_BLOCKS:
                gradient_sum += sums - expected
            recent.append(rows)
            history.append(gain)
            tick(1)
        sizes = np.bincount(which)
        means = (blocks[: len(sizes)][sizes > 0] / sizes[sizes > 0, None])[_BURN_IN_BLOCKS - _BLOCKS :]
        spread = (means - means.mean(axis=0)) / max(1, len(means) * (len(means) - 1)) ** 0.5
        noise = (np.sum((spread @ root.T) ** 2) + 2 * np.sum(rules.l2 * spread**2)) / rules.free.sum()
        average = np.where(
            rules.free, np.where(zeros > length / 2, barriers.origin, means.mean(axis=0)), start
        )
        mean_gradient = gradient_sum / max(1, int(np.sum(which >= _BURN_IN_BLOCKS)))
        is_long_enough = length >= _FIRST_ROUND / 2
        is_precise = (
            is_long_enough and noise <= _TOLERANCE and _is_stationary(average, mean_gradient, root, barriers)
        )
        is_mixed = fantasies.have_mixed(rules.free, units.reach) or not is_long_enough
        if is_mixed and is_precise:
            is_mixed = fantasies.agree_with_new_chains(average, rules.free, units.reach, workers)
        complaint = None
        if not is_mixed:
            complaint = (
                f"PCD chains did not mix with sweeps={fantasies.sweeps}: chains from different initial "
                "states disagree; increase sweeps, or use method='exact' or 'pseudolikelihood'"
            )
            fantasies.sweeps *= 4
        elif not is_precise:
            complaint = (
                f"the weights had not settled after {len(history):,} steps; raise iterations= or chains="
            )
        if complaint is None or len(history) == steps or fantasies.sweeps > most_sweeps:
            return Solution(average, np.sqrt(np.sum(spread**2, axis=0)), np.array(history), complaint, units)


def _is_stationary(weights: np.ndarray, gradient: np.ndarray, root: np.ndarray, barriers: Barriers) -> bool:
    """Whether the penalized `gradient` vanishes for the nonzero weights.

    Steps are limited in size, so weights far from the optimum can vary as little as converged ones.
    """
    rules = barriers.rules
    units = barriers.units
    free_weights = rules.select_free(weights)
    # Positive where the objective falls toward a weight of 0.
    radial_gradient = np.sign(free_weights) * (gradient + 2 * rules.l2 * free_weights) + rules.l1
    variances = np.einsum("ij,ij->j", root, root) + 2 * rules.l2 + units.median_gap**2
    scores = radial_gradient / np.sqrt(variances)
    is_growing = (units.reach * units.median_gap < _SMALL_REACH) & (scores < -1)
    # The large values of two features may cancel, so that their weights can cross their barriers together.
    if np.count_nonzero(barriers.origin) > 1 and (scores[barriers.origin != 0] > 1).any():
        return False
    # A weight at a barrier keeps its gradient, but is too small to gain from it.
    can_gain = np.abs(free_weights * radial_gradient) > _MAX_GAIN
    return not (is_growing | (can_gain & (np.abs(scores) > _MAX_GRADIENT_SCORE))).any()


def _newton_step(
    weights: np.ndarray, gradient: np.ndarray, root: np.ndarray, barriers: Barriers
) -> tuple[np.ndarray, np.ndarray, float]:
    """The move to the minimum of a penalised parabola with Hessian `root.T @ root`; its zeros; the gain."""
    rules = barriers.rules
    units = barriers.units
    signs = barriers.signs
    finite = signs * (rules.select_free(weights) - barriers.origin)
    variances = np.einsum("ij,ij->j", root, root)
    limit = 0.25 * np.maximum(units.reach, np.abs(finite))
    # The more weights per draw, the steeper a direction can be without the draws showing it.
    crowding = rules.free.sum() / len(root)
    ridge = variances * min(2 * crowding, 1 + crowding**0.5)
    ridge = np.maximum(ridge, np.abs(gradient) / limit - variances) + 1e-12 * units.curvature

    def parabola(point: np.ndarray) -> tuple[float, np.ndarray]:
        move = signs * (point - finite)
        bend = (root @ move) @ root + ridge * move
        return move @ (gradient + bend / 2), signs * (gradient + bend)

    descent = descend(parabola, finite, rules, variances + ridge, 12, 1e-3)
    move = signs * (descent.weights - finite)
    return (
        move / max(1, (np.abs(move) / limit).max()),
        descent.weights == 0,
        descent.history[0] - descent.history[-1],
    )
