"""Salt-and-pepper noise: scattered pixels that were replaced by an end of the range."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import median_filter, uniform_filter

_SAMPLE = 2**18  # Pixels that are enough to judge by.


def impulses(plane: np.ndarray, values: Sequence[float]) -> np.ndarray:
    """The pixels that have one of these values and do not belong to an area of it."""
    found = np.zeros(plane.shape, bool)
    shares = [uniform_filter((plane == each).astype(np.float32), 5) for each in values]
    for value, own in zip(values, shares, strict=True):
        found |= (plane == value) & (own < 0.8 + (sum(shares) - own) / 2)
    return found


def impulse_values(plane: np.ndarray, low: float, high: float) -> list[float]:
    """Those ends of the range at which pixels stand far out from their neighbours, each on its own."""
    middle, reach = len(plane) // 2, max(8, len(plane) * _SAMPLE // plane.size // 2)
    plane, values = plane[max(middle - reach, 0) : middle + reach], []
    is_extreme, least = np.isin(plane, (low, high)), max(8, 0.0002 * plane.size)
    if is_extreme.sum() < least:
        return []
    is_pair = ~(is_extreme[..., 1:] | is_extreme[..., :-1])
    noise = np.median(np.abs(np.diff(plane))[is_pair]) if is_pair.any() else 0.0  # About sigma.
    if noise > (high - low) / 7:  # So much Gaussian noise reaches the ends by itself.
        return []
    excess, threshold = plane - median_filter(plane, 3), max((high - low) / 4, 4 * noise)
    for value, is_out in (low, excess < -threshold), (high, excess > threshold):
        extreme, neighbours = is_out & (plane == value), 3**plane.ndim - 1
        # The pixels of text and thin lines are extreme too, but they lie next to others like them.
        company = (uniform_filter(is_out.astype(np.float32), 3) * (neighbours + 1) - 1)[extreme]
        if len(company) >= max(least, 0.2 * is_out.sum()) and company.mean() < neighbours * (
            is_out.mean() + 0.06
        ):
            values.append(value)
    return values
