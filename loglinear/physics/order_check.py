"""Detecting order that a model's order parameter does not measure."""

import numpy as np

from ..domains import Grid
from ..structure.lowered import Lowered

_MAX_SIDE = 64  # A corner of a larger lattice is examined.
_MIN_AMPLITUDE = 0.4  # Of a density wave, relative to the saturated order.
_NOISE_MARGIN = 3


def describe_missed_order(lowered: Lowered, states: np.ndarray, order_parameters: np.ndarray) -> str | None:
    """A note if the order parameter misses an order of the model, or one that `states` show.

    `states` has label indices (temperature, variable), and `order_parameters` the mean |m| of each.
    """
    if not lowered.order.is_partial and not _has_unmeasured_wave(lowered, states, order_parameters):
        return None
    return (
        f"the {lowered.order.name} order parameter misses some of this model's order: so do the "
        "susceptibility and Binder cumulant; pass observables= to measure it"
    )


def _has_unmeasured_wave(lowered: Lowered, states: np.ndarray, order_parameters: np.ndarray) -> bool:
    """Whether a state's structure factor has a Bragg peak that is far above the order parameter."""
    grid = lowered.domain
    if not (isinstance(grid, Grid) and lowered.labels.shared and lowered.is_frustrated):
        return False
    corner = (slice(None), *[slice(_MAX_SIDE)] * grid.ndim)
    labels = states.reshape(-1, *grid.shape)[corner]
    values = lowered.order.values[0]
    if lowered.order.name == "potts":
        field = np.exp(2j * np.pi * labels / len(values))
        saturation = 1.0
    else:
        field = values[labels]
        saturation = np.ptp(values) / 2
    site_count = labels[0].size
    spectra = np.abs(np.fft.fftn(field, axes=range(1, field.ndim))).reshape(len(states), -1)
    amplitudes = spectra[:, 1:].max(axis=1, initial=0) / site_count
    noise = np.sqrt(np.log(site_count) / site_count)
    threshold = saturation * max(_MIN_AMPLITUDE, _NOISE_MARGIN * noise)
    return bool(((amplitudes > threshold) & (amplitudes > 2 * order_parameters)).any())
