"""The overlap of two chains at one temperature: the order parameter of a spin glass.

Edwards and Anderson, "Theory of spin glasses" (1975).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..analysis import Estimate, estimate
from ..runtime.display import Table, Tabular
from ..sampling import Samples
from ..sampling.samples import require_samples
lazy from ..plot.studies import plot_overlap


@dataclass(frozen=True, eq=False, repr=False)
class Overlap(Tabular):
    """`q = (1/N) Σ s s'` between pairs of chains; with K labels, `(K · agreement - 1) / (K - 1)`.

    Attributes:
        values: q, shape (pair, draw).
        mean_size: ⟨|q|⟩.
        mean_square: ⟨q²⟩. N times it is the spin-glass susceptibility.
        binder: `1 - ⟨q⁴⟩ / 3⟨q²⟩²`.
    """

    values: np.ndarray
    mean_size: Estimate
    mean_square: Estimate
    binder: Estimate

    def plot(self) -> Any:
        """A matplotlib figure of the distribution P(q)."""
        return plot_overlap(self)

    def _as_table(self) -> Table:
        return Table.of_one_row(
            "Overlap", {"⟨|q|⟩": self.mean_size, "⟨q²⟩": self.mean_square, "Binder": self.binder}
        )

    def __repr__(self) -> str:
        return f"Overlap(⟨|q|⟩ = {self.mean_size}, ⟨q²⟩ = {self.mean_square}, Binder {self.binder})"


def overlap(samples: Samples) -> Overlap:
    """The overlap of chains 0 and 1, 2 and 3, and so on.

    >>> import loglinear as ll
    >>> overlap(ll.sample(ll.ising(ll.Grid((4, 4))), 100, temperature=0.2, chains=2, seed=0))
    Overlap(⟨|q|⟩ = 1(0), ⟨q²⟩ = 1(0), Binder 0.666667(0))
    """
    labels = require_samples(samples).model.lowered.labels
    if len(samples.last) < 2 or not labels.shared or labels.most < 2:
        raise ValueError("an overlap needs chains=2 or more, and variables that share two or more labels")
    states = samples.kept_states("an overlap")
    return summarize_overlaps(pair_overlaps(states.reshape(*states.shape[:2], -1), labels.most))


def pair_overlaps(states: np.ndarray, labels: int) -> np.ndarray:
    """From (..., chain, draw, variable) to (..., pair, draw)."""
    paired = states.shape[-3] // 2 * 2
    agreement = (states[..., :paired:2, :, :] == states[..., 1:paired:2, :, :]).mean(axis=-1)
    return (labels * agreement - 1) / (labels - 1)


def summarize_overlaps(q: np.ndarray) -> Overlap:
    square, fourth = ((q**power).mean(axis=(-1, -2), keepdims=True) for power in (2, 4))
    square = np.where(square > 0, square, np.inf)
    # Linear in the draws, with the cumulant as its mean.
    binder = 1 - (q**4 + 2 * fourth * (1 - q**2 / square)) / (3 * square**2)
    return Overlap(
        q,
        estimate(np.abs(q), "overlap"),
        estimate(q**2, "squared overlap"),
        estimate(binder, "overlap binder"),
    )
