"""The square-lattice Ising model in zero field, solved exactly.

Onsager, "Crystal statistics. I" (1944) and Yang, "The spontaneous magnetization of a two-dimensional
Ising model" (1952) for the infinite lattice; Kaufman, "Crystal statistics. II" (1949) for a torus.
Temperatures may be arrays. An antiferromagnet has the same curves, with staggered magnetization.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from scipy.special import ellipe, ellipkm1

from ..runtime.checks import positive_temperatures, real_array, whole_number

_FROZEN = 20.0  # From this |J| / T on, every excitation is below rounding.


@dataclass(frozen=True)
class Torus:
    """Exact values on a finite torus: the log of Z, and the energy and specific heat per site."""

    log_partition: Any
    energy: Any
    specific_heat: Any


def critical_temperature(coupling: float = 1.0) -> float:
    """`2 |J| / ln(1 + √2)`.

    >>> round(critical_temperature(), 5)
    2.26919
    """
    return 2 * abs(coupling) / math.asinh(1)


def onsager_magnetization(temperature: Any, coupling: float = 1.0) -> Any:
    """The spontaneous magnetization per site of the infinite lattice; 0 from the critical point up."""
    k = _reduced(temperature, coupling).clip(max=_FROZEN)
    return (1 - np.maximum(np.sinh(2 * k), 1) ** -4) ** 0.125


def onsager_energy(temperature: Any, coupling: float = 1.0) -> Any:
    """The energy per site of the infinite lattice.

    >>> round(float(onsager_energy(critical_temperature())) ** 2, 9)
    2.0
    """
    k = _reduced(temperature, coupling)
    tanh, complement, first_kind, _ = _elliptic(k)
    energy = -(1 + 2 / np.pi * complement * first_kind) / tanh
    return abs(coupling) * np.where(k < 1e-4, -2 * k, energy)[()]  # When hot, the formula cancels.


def onsager_specific_heat(temperature: Any, coupling: float = 1.0) -> Any:
    """The specific heat per site of the infinite lattice. It diverges at the critical point."""
    k = _reduced(temperature, coupling)
    tanh, complement, first_kind, second_kind = _elliptic(k)
    bracket = 2 * (first_kind - second_kind) - (1 - complement) * (np.pi / 2 + complement * first_kind)
    return np.where(k < 1e-4, 2 * k**2, 2 / np.pi * (k.clip(max=_FROZEN) / tanh) ** 2 * bracket.clip(min=0))[
        ()
    ]


def kaufman(shape: Sequence[int], temperature: Any, coupling: float = 1.0) -> Torus:
    """Exact values for `ising(Grid(shape, periodic=True), coupling)`.

    >>> round(float(kaufman((3, 3), 3.0).energy), 3)
    -1.155
    """
    if np.shape(shape) != (2,):
        raise ValueError(f"shape must be two lengths, such as (16, 16); got {shape!r}")
    rows, columns = (whole_number("each side of the torus", side, minimum=2) for side in shape)
    k = _reduced(temperature, coupling)
    if coupling < 0 and (rows % 2 or columns % 2):
        raise ValueError("the formula holds for an antiferromagnet only if both sides are even")
    sites, at = rows * columns, k.clip(1e-7, _FROZEN)
    # Derivatives by Cauchy's formula, on a circle that stays well clear of the zeros of Z.
    radius = np.minimum(at, 1 / max(rows, columns)) / 16
    turns = np.exp(2j * np.pi * np.arange(16) / 16)
    around = _log_partition(rows, columns, at[..., None] + radius[..., None] * turns) / sites
    value, slope, half_bend = (
        (around * turns**-order).mean(axis=-1).real / radius**order for order in range(3)
    )
    hot, frozen = k < at, k >= _FROZEN
    return Torus(
        sites * np.where(frozen, 2 * k + math.log(2) / sites, value)[()],
        -abs(coupling) * np.where(hot, 2 * k, np.where(frozen, 2, slope))[()],
        np.where(hot | frozen, 0, 2 * at**2 * half_bend.clip(min=0))[()],
    )


def _log_partition(rows: int, columns: int, k: np.ndarray) -> np.ndarray:
    """Kaufman's sum of four products, for complex `k` = J / T."""
    sinh = np.sinh(2 * k)[..., None]
    gamma = np.arccosh(sinh + 1 / sinh - np.cos(np.pi * np.arange(2 * columns) / columns))
    signed = 2 * k + np.log(np.tanh(k))  # The first of them changes sign at the critical point.
    sign = np.where(signed.real < 0, -1, 1)
    gamma[..., 0] = sign * signed
    # 2 cosh x = e^x (1 + e^-2x), and likewise sinh; the large factors are kept as logarithms.
    odd, even = rows * gamma[..., 1::2], rows * gamma[..., ::2]
    leading = (odd / 2 + np.log1p(np.exp(-odd))).sum(axis=-1)

    def relative(modes: np.ndarray, plus_or_minus: int) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.exp((modes / 2 + np.log1p(plus_or_minus * np.exp(-modes))).sum(axis=-1) - leading)

    products = 1 + relative(odd, -1) + relative(even, 1) + sign * relative(even, -1)
    return rows * columns / 2 * np.log(2 * sinh[..., 0]) + leading + np.log(products / 2)


def _reduced(temperature: Any, coupling: float) -> np.ndarray:
    return np.asarray(
        abs(real_array("coupling", coupling)) / positive_temperatures("temperature", temperature)
    )


def _elliptic(k: np.ndarray) -> tuple[np.ndarray, ...]:
    """tanh 2K, the signed complementary modulus, and the two complete elliptic integrals."""
    tanh = np.tanh(2 * k.clip(1e-4, _FROZEN))
    complement = 2 * tanh**2 - 1
    return tanh, complement, ellipkm1(np.maximum(complement**2, 1e-300)), ellipe(1 - complement**2)
