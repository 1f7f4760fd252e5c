"""The variance of a sum over correlated draws.

The autocovariance is summed up to where it drowns in noise: Geyer, "Practical Markov chain Monte
Carlo" (1992). A function of several means is first made linear in them: Wolff, "Monte Carlo errors
with less errors" (2004).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..runtime.display import Table, Tabular


@dataclass(frozen=True, eq=False, repr=False)
class Estimate(Tabular):
    """A Monte Carlo estimate with one standard error. Both may be arrays."""

    value: Any
    error: Any
    name: str = ""

    def __getitem__(self, index: Any) -> Estimate:
        return Estimate(self.value[index], self.error[index], self.name)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        """NumPy and matplotlib see the values."""
        return np.array(self.value, dtype, copy=copy)

    def _as_table(self) -> Table:
        values, errors = np.broadcast_arrays(self.value, self.error)
        if not values.ndim:
            return Table.of_one_row(self.name or "Estimate", {"value": values[()], "error": errors[()]})

        def row(at: int) -> list[Any]:
            return [", ".join(map(str, np.unravel_index(at, values.shape))), values.flat[at], errors.flat[at]]

        return Table(self.name or "Estimate", ["index", "value", "error"], values.size, row)

    def __str__(self) -> str:
        pairs = [with_error(*pair) for pair in zip(np.ravel(self.value), np.ravel(self.error), strict=True)]
        shown = pairs if len(pairs) <= 6 else [*pairs[:3], "...", *pairs[-3:]]
        return f"[{', '.join(shown)}]" if np.ndim(self.value) else pairs[0]

    def __repr__(self) -> str:
        return f"Estimate({self.name}: {self})" if self.name else f"Estimate({self})"


def with_error(value: float, error: float) -> str:
    """`-1.4142(31)`: the value to the second digit of its error."""
    if not (np.isfinite(value) and 1e-9 < error < 1e6):
        return f"{value + 0.0:.6g}({error:.2g})" if error in (0, np.inf) else f"{value:.6g}±{error:.2g}"
    decimals = max(0, 1 - int(np.floor(np.log10(float(f"{error:.2g}")))))
    return (
        f"{value:.{decimals}f}({error:.1f})"
        if decimals == 1
        else f"{value:.{decimals}f}({error * 10**decimals:.0f})"
    )


def summed_covariance(residuals: np.ndarray) -> np.ndarray:
    """`sum r[t] r[t + lag]` over the chains and draws of `residuals` (..., chain, draw), for every lag."""
    padded = 1 << (2 * residuals.shape[-1] - 1).bit_length()
    spectrum = np.fft.rfft(residuals, padded)
    return np.fft.irfft((spectrum.real**2 + spectrum.imag**2).sum(axis=-2), padded)[
        ..., : residuals.shape[-1]
    ]


def variance_of_sum(
    residuals: np.ndarray, least_window: Any = 0, widen: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """The variance of the sum of `residuals` (..., chain, draw), which have mean zero over all chains.

    Also returns the number of lags that were summed. Passing a slower series' as `least_window` picks
    up a faint slow mode that this series would hide in its noise.
    """
    (chains, draws), covariances = residuals.shape[-2:], summed_covariance(residuals)
    # For a reversible chain the sums of neighbouring lags are positive, until noise takes over.
    pairs = np.add.reduceat(covariances, np.arange(0, draws, 2), axis=-1)
    pairs[..., 0] -= covariances[..., 0] / 2
    own = np.logical_and.accumulate(pairs > 0, axis=-1).sum(axis=-1).clip(min=1)
    windows = np.stack([own, np.maximum(own, least_window // 2)], axis=-1)
    sums = 2 * np.take_along_axis(np.cumsum(pairs, axis=-1), windows - 1, axis=-1)
    # Taking out the mean lowered every lag a little.
    variance = (sums * (1 + (4 * windows - 1) / (chains * draws))).max(axis=-1)
    # A run that missed the rare excursions is both off and too sure of itself. Widening by the error
    # of the error (Madras and Sokal, 1988) keeps intervals honest when there are few independent draws.
    doubt = (1 + widen * np.sqrt((2 * own - 1.5) / (chains * draws))) ** 2
    return np.maximum(variance, covariances[..., 0] / 10) * doubt, 2 * own


def disagreement(residuals: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """1 if the halves of all the chains differ as `variance` allows; otherwise, how many times more."""
    half, freedom = residuals.shape[-1] // 2, 2 * residuals.shape[-2] - 1
    squares = (residuals[..., :half].sum(axis=-1) ** 2 + residuals[..., half:].sum(axis=-1) ** 2).sum(axis=-1)
    chi_squared = (freedom + 1) * squares / np.where(variance > 0, variance, 1)
    return np.where(chi_squared > freedom + 5 * np.sqrt(2 * freedom) + 8, chi_squared / freedom, 1.0)
