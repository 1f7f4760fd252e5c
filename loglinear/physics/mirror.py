"""The images under a symmetry that a cold chain never visits.

Below a transition a chain keeps the sign, or the label, that it started with. It sees nothing of the
states with the labels reversed or shifted, but their energies say how much they matter.
"""

import numpy as np

from ..structure.lowered import Lowered
from ..structure.symmetry import find_label_symmetry
from .thermodynamics import ABS_MAGNETIZATION, SIGNED_MAGNETIZATION, Thermodynamics


def allow_for_mirror_images(
    result: Thermodynamics, lowered: Lowered, last: np.ndarray, temperatures: np.ndarray
) -> None:
    """Widen the error of the signed magnetization, and unmark temperatures where a weak field matters."""
    labels, values = lowered.labels, lowered.order.values[0]
    if not labels.shared:
        return
    signed = result.values[SIGNED_MAGNETIZATION]
    error = result.errors[SIGNED_MAGNETIZATION]
    energy = lowered.energy(last)
    cost = lowered.energy(_image(lowered, last)) - energy
    symmetric = np.bool(is_symmetric(lowered))
    offset = np.abs(signed - values.mean())
    error[:] = np.where(symmetric & (offset > 4 * error), offset, error)
    if labels.most == 2:
        with np.errstate(over="ignore", invalid="ignore"):
            share = np.where(cost < np.inf, 1 / (1 + np.exp(cost / temperatures)), 0)
        # A run that did visit both signs has a smaller mean than its mean size.
        size = result.values[ABS_MAGNETIZATION]
        visited = (size - np.abs(signed)) / 2
        share = np.where(visited > 1e-12, np.minimum(share, 1 - share), share)  # `last` may be a rare state.
        missed = np.where(~symmetric & (visited < 0.01 * share * size), 2 * share * size, 0)
        result.mixed[missed > error] = False
        error[:] = np.hypot(error, missed)


def _image(lowered: Lowered, states: np.ndarray) -> np.ndarray:
    count = lowered.labels.most
    return (states.astype(np.int32) + 1) % count if lowered.order.name == "potts" else count - 1 - states


def is_symmetric(lowered: Lowered) -> bool:
    """Whether reversing the labels, or shifting those of a Potts model, changes no energy."""
    group = find_label_symmetry(lowered)
    return group.has_shifts if lowered.order.name == "potts" else group.has_reversal
