"""Small pictures whose truth is known."""

import numpy as np


def shapes(size=64):
    """A disc and a bar on a ramp, in the range of bytes."""
    rows, columns = np.indices((size, size)) * 64 / size
    picture = 60 + columns
    picture[np.hypot(rows - 24, columns - 24) < 14] = 200
    picture[46:54, 8:56] = 30
    return picture


def colours(size=64):
    return np.stack([shapes(size), shapes(size).T, 255 - shapes(size)], axis=-1)


def noisy(clean, sigma=20, seed=0):
    return np.random.default_rng(seed).normal(clean, sigma)


def rms(found, clean):
    return np.sqrt(np.mean((np.asarray(found, float) - clean) ** 2))
