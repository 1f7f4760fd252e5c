"""From a user's `seed` to independent random streams."""

import copy
import secrets

import numpy as np

from .checks import brief, whole_number
from .memory import aligned

type Seed = int | np.random.SeedSequence | np.random.Generator | None


def generator(seed: Seed) -> np.random.Generator:
    """A generator is returned as it is. A seed sequence is copied, because `Generator.spawn` mutates it."""
    if seed is None or isinstance(seed, np.random.Generator):
        return np.random.default_rng(seed)
    return np.random.default_rng(recorded(seed))


def recorded(seed: Seed) -> Seed:
    """What repeats a run from this seed: a new int for None, and a copy of a generator or seed sequence."""
    if seed is None:
        return secrets.randbits(53)
    if isinstance(seed, np.random.Generator | np.random.SeedSequence):
        return copy.deepcopy(seed)
    try:
        return whole_number("seed", seed, minimum=0)
    except TypeError:
        raise TypeError(
            f"seed must be a whole number, a SeedSequence or a Generator of NumPy, got {brief(seed)}"
        ) from None


def new_streams(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """States for `kernels.streams`, shape `(*shape, 2, 4, 8)`: sixteen generators of 256 bits each."""
    return aligned(rng.integers(0, 2**64, size=(*shape, 2, 4, 8), dtype=np.uint64))
