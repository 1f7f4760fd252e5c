"""Losses of a distribution over labels, given the true one.

Each takes log-probabilities (label, site) and the true labels (site,). It returns the loss at each site, and
its gradient with respect to the logits. The earth mover's distances are for ordered labels, one apart: Hou,
Yu and Samaras, "Squared earth mover's distance-based loss for training deep neural networks" (2016).
"""

from collections.abc import Callable
from functools import partial

import numpy as np

type Loss = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


def log_softmax(logits: np.ndarray, axis: int) -> np.ndarray:
    shifted = logits - logits.max(axis, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


def _chances(log_probs: np.ndarray) -> np.ndarray:
    """Tiny ones are rounded up, as their slopes would be subnormal numbers, which are slow."""
    return np.exp(np.maximum(log_probs, -25))


def cross_entropy(log_probs: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    is_true = np.arange(len(log_probs))[:, None] == truth
    return -log_probs[truth, np.arange(len(truth))], _chances(log_probs) - is_true


def earth_movers(log_probs: np.ndarray, truth: np.ndarray, power: int) -> tuple[np.ndarray, np.ndarray]:
    """The sum of `|gap| ** power` between the two cumulative distributions."""
    chances, is_past = _chances(log_probs), np.arange(len(log_probs))[:, None] >= truth
    gaps = np.cumsum(chances, axis=0) - is_past
    by_gap = 2 * gaps if power == 2 else np.where(is_past, -1, 1).astype(gaps.dtype)
    by_chance = np.cumsum(by_gap[::-1], axis=0)[::-1]
    return (np.abs(gaps) ** power).sum(axis=0), chances * (by_chance - (chances * by_chance).sum(axis=0))


LOSSES: dict[str, Loss] = {
    "cross-entropy": cross_entropy,
    "squared-emd": partial(earth_movers, power=2),
    "absolute-emd": partial(earth_movers, power=1),
}
