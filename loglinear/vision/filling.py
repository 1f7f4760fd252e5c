"""A quick first guess at missing pixels."""

import numpy as np
from scipy.ndimage import uniform_filter


def fill_smoothly(plane: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Fill the gaps from a copy of half the size, and relax each towards the mean of its neighbours."""
    if known.all() or not known.any():
        return np.where(known, plane, 0).astype(np.float64)
    values = np.where(known, plane, 0).astype(np.float64)
    padding = [(0, length % 2) for length in plane.shape]
    pairs = [size for length in plane.shape for size in (-(-length // 2), 2)]
    sums, counts = (
        np.pad(each, padding).reshape(pairs).sum(axis=tuple(range(1, 2 * plane.ndim, 2)))
        for each in (values, known)
    )
    coarse = fill_smoothly(sums / np.maximum(counts, 1), counts > 0)
    filled = np.where(known, values, coarse[np.ix_(*(np.arange(length) // 2 for length in plane.shape))])
    for _ in range(4):
        np.copyto(filled, uniform_filter(filled, 3), where=~known)
    return filled
