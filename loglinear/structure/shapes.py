"""Recognising the tables of pairs that are distances, for which messages are quick."""

from dataclasses import dataclass

import numpy as np

ROUNDING = 1e-12


@dataclass(frozen=True)
class Shapes:
    """Table `t` is `levels[t] + scales[t] * units[t]`, where `units[t]` starts at 0 and stays within ±1."""

    levels: np.ndarray
    scales: np.ndarray
    units: np.ndarray
    is_distance: np.ndarray  # Whether the unit is a function of |a - b| alone, and never falls
    radii: np.ndarray  # From this difference on, such a function is level
    is_linear: np.ndarray  # Truncated or not
    is_quadratic: np.ndarray


def find_shapes(tables: np.ndarray) -> Shapes:
    count, levels = tables.shape[1], tables[:, 0, 0]
    units = tables - levels[:, None, None]
    scales = np.abs(units).max(axis=(1, 2))
    scales = np.where(units[:, 0, -1] < 0, -scales, scales)
    units /= np.where(scales == 0, 1, scales)[:, None, None]
    steps, profiles = np.arange(count), units[:, 0]
    is_shaped = _match(units, profiles[:, np.abs(steps[:, None] - steps)]) & (np.diff(profiles) >= 0).all(
        axis=1
    )
    first_steps = profiles[:, min(1, count - 1), None]
    fits = [_match(profiles, np.minimum(first_steps * steps**power, profiles[:, -1:])) for power in (1, 2)]
    radii = (profiles < profiles[:, -1:]).sum(axis=1)
    return Shapes(levels, scales, units, is_shaped, radii, is_shaped & fits[0], is_shaped & fits[1])


def _match(found: np.ndarray, expected: np.ndarray) -> np.ndarray:
    close = np.abs(found - expected) <= ROUNDING * np.abs(expected)
    return close.reshape(len(close), -1).all(axis=1)
