"""As `conditionals`, for pairwise models with two labels. A word holds one variable of 64 states."""

from typing import NamedTuple

import numpy as np

from .compiling import kernel
from .elementary import LN_2, LOG2_E, boltzmann, log2, maximum
from .lanes import from_bits, total
from .vectors import full, load, store, where

STATES = 64


class SpinData(NamedTuple):
    """Label 1 costs a variable more than label 0 by the sum of `gaps[link]` over the neighbours with label 1.

    The last variable is 1 in every state, so that a link to it is a field.
    """

    starts: np.ndarray  # (variable + 1,)
    neighbours: np.ndarray  # (link,)
    free: np.ndarray  # (variable,)
    words: np.ndarray  # (block, variable + 1)


@kernel
def add_spin_conditionals(
    data: SpinData, gaps: np.ndarray, first: int, last: int, losses: np.ndarray, slopes: np.ndarray
) -> None:
    """For the variables from `first` to `last`, add to `losses` (state,) and to `slopes` (link,)."""
    for block in range(len(data.words)):
        words, loss = data.words[block], full(STATES, 0.0)
        present = from_bits(words[-1], STATES)
        for variable in range(first, last):
            if not data.free[variable]:
                continue
            links, gap = range(data.starts[variable], data.starts[variable + 1]), full(STATES, 0.0)
            for link in links:
                gap = where(from_bits(words[data.neighbours[link]], STATES), gap + gaps[link], gap)
            is_one = from_bits(words[variable], STATES)
            excess = where(is_one, gap, 0 - gap)  # Of the label in the data over the other
            odds = boltzmann(maximum(gap, 0 - gap) * LOG2_E)
            loss += maximum(excess, 0.0) + log2(1 + odds) * LN_2
            other = where(excess > 0, 1.0, odds) / (1 + odds)
            residual = where(present, where(is_one, other, 0 - other), 0.0)
            for link in links:
                slopes[link] += total(where(from_bits(words[data.neighbours[link]], STATES), residual, 0.0))
        store(losses, block * STATES, load(losses, block * STATES, STATES) + loss)
