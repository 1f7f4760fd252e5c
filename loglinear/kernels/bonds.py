"""Ising and Potts models as the cluster kernels see them: bonds that are content or broken."""

from typing import NamedTuple

import numpy as np

from .compiling import inline
from .gauges import ENERGY, Gauges, gauge, gauge_many
from .lanes import count_bits, to_bits
from .vectors import load


class Bonds(NamedTuple):
    """A bond of positive strength is content if its labels are equal; of negative, if they differ.

    A lattice's bonds lie on *diagonals*: from each site in a mask to the one a fixed jump further on.
    Any others are listed as edges. States are padded, so that 64 labels can be read from any site.
    """

    size: int
    jumps: np.ndarray  # (diagonal, 3): the jump, and the range of words where its mask has bits
    masks: np.ndarray  # (diagonal, word)
    diagonal_strengths: np.ndarray  # (diagonal,): breaking a bond costs its absolute value
    ends: np.ndarray  # (edge, 2)
    strengths: np.ndarray  # (edge,)
    costs: np.ndarray  # (variable or 1, label)
    has_costs: bool  # Whether the labels differ in cost anywhere
    constant: float
    signs: np.ndarray  # (2, word): as bits, all the variables, and those of negative sign


@inline
def content_bits(bonds: Bonds, diagonal: int, word: int, state: np.ndarray) -> np.uint64:
    """Which bonds from 64 sites along a diagonal are content."""
    equal = to_bits(load(state, 64 * word, 64) == load(state, 64 * word + bonds.jumps[diagonal, 0], 64))
    return (equal if bonds.diagonal_strengths[diagonal] > 0 else ~equal) & bonds.masks[diagonal, word]


@inline
def is_content(strength: float, label: int, other: int) -> bool:
    return (label == other) == (strength > 0)


@inline
def shifted(label: int, shift: int, labels: int) -> int:
    """Clusters change by a cyclic shift of their labels, which keeps their own bonds content."""
    return label + shift - labels * (label + shift >= labels)


@inline
def measure(bonds: Bonds, gauges: Gauges, state: np.ndarray, tally: np.ndarray) -> None:
    energy = bonds.constant
    for diagonal in range(len(bonds.jumps)):
        broken = 0
        for word in range(bonds.jumps[diagonal, 1], bonds.jumps[diagonal, 2]):
            broken += count_bits(bonds.masks[diagonal, word] ^ content_bits(bonds, diagonal, word, state))
        energy += broken * abs(bonds.diagonal_strengths[diagonal])
    for edge in range(len(bonds.ends)):
        strength = bonds.strengths[edge]
        energy += abs(strength) * (
            not is_content(strength, state[bonds.ends[edge, 0]], state[bonds.ends[edge, 1]])
        )
    if len(bonds.costs) > 1 or len(gauges.values) > 1 or bonds.costs.shape[1] > 32:
        for site in range(bonds.size):
            energy += bonds.costs[site if len(bonds.costs) > 1 else 0, state[site]]
        gauge(gauges, 0, bonds.size, state, tally)
    else:
        for label in range(bonds.costs.shape[1]):
            count = flipped = 0
            for word in range((bonds.size + 63) // 64):
                holders = to_bits(load(state, 64 * word, 64) == label)
                count += count_bits(holders & bonds.signs[0, word])
                flipped += count_bits(holders & bonds.signs[1, word])
            energy += bonds.costs[0, label] * count if count else 0.0
            gauge_many(gauges, label, count, flipped, tally)
    tally[ENERGY] = energy
