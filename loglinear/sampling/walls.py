"""Whether single-site updates are irreducible under a model's hard constraints."""

import math

import numpy as np

from ..analysis.diagnostics import split_rhat
from ..runtime.threads import Workers
from ..structure.lowered import Lowered
from ..structure.modes import find_tight_variables
from .allowed_states import greedy_states
from .choosing import make_chains

_MAX_LISTED = 2**16  # Up to this many states, the answer is exact.
_MAX_CHAIN_COUNT = 16
_DRAW_COUNT = 64
_CHUNK_ENTRIES = 2**18
_MIN_COMMON_FREQUENCY = 0.4
_MAX_RHAT = 2
_ROUND_COUNT = 3
_WORK = 3e8


def walled_in(lowered: Lowered, workers: Workers) -> str | None:
    """A message if changing one variable at a time does not lead from every allowed state to every other."""
    if not lowered.is_entangled:
        return None
    position = lowered.keep("walls", lambda: _find_wall(lowered, workers))
    if position is None:
        return None
    return (
        "the chain is reducible: single-site updates cannot reach all feasible states "
        f"(detected at variable {lowered.domain.variable(position)!r})"
    )


def _find_wall(lowered: Lowered, workers: Workers) -> int | None:
    """A variable that differs across a wall, if there is one."""
    counts = (
        lowered.labels.counts
        if lowered.clamped is None
        else np.where(lowered.clamped < 0, lowered.labels.counts, 1)
    )
    if np.log(counts).sum() <= math.log(_MAX_LISTED) and len(counts) * _MAX_LISTED <= 2**26:
        return _by_listing(lowered, counts)
    return _test_by_sampling(lowered, workers)


def _by_listing(lowered: Lowered, counts: np.ndarray) -> int | None:
    free = np.flatnonzero(counts > 1)
    shape = tuple(counts[free])
    states = np.zeros((math.prod(shape), len(counts)), lowered.labels.index_dtype)
    if lowered.clamped is not None:
        states[:] = lowered.clamped.clip(min=0)
    states[:, free] = np.indices(shape).reshape(len(free), len(states)).T
    allowed = (lowered.energy(states) < np.inf).reshape(shape)
    reached, before = np.arange(len(states)).reshape(shape) == allowed.argmax(), 0
    while before < (before := int(reached.sum())):
        for axis in range(len(free)):
            reached = allowed & reached.any(axis=axis, keepdims=True)
    if (beyond := allowed & ~reached).any():
        return int((states[beyond.argmax()] != states[allowed.argmax()]).argmax())
    return None


def _test_by_sampling(lowered: Lowered, workers: Workers) -> int | None:
    """At infinite temperature, chains from random starts should agree on every constrained variable."""
    rng = np.random.default_rng(0)  # The outcome is a property of the model, whatever the seed.
    count = int(np.clip(2**22 // lowered.domain.size, 4, _MAX_CHAIN_COUNT))
    start = greedy_states(lowered, count, 1, rng)
    chains = make_chains(lowered, "gibbs", start, np.full(count, np.inf), rng, workers)
    thin = int(np.clip(_WORK / chains.work / _DRAW_COUNT, 1, 100))
    chunk_size = _CHUNK_ENTRIES // (16 + lowered.labels.most)
    suspects = find_tight_variables(lowered, np.inf)
    # Among many variables, a few disagree by chance. Those do not in the next round.
    for _ in range(_ROUND_COUNT if len(suspects) > chunk_size else 1):
        slices = chains.run(_DRAW_COUNT * thin, workers, thin)
        draws = np.concatenate([chains.indices(history)[..., suspects] for _, history in slices], axis=1)
        chunks = np.array_split(np.moveaxis(draws, 2, 0), len(suspects) // chunk_size + 1)
        suspects = suspects[
            np.concatenate([_detect_disagreement(chunk, lowered.labels.most) for chunk in chunks])
        ]
        if not len(suspects):
            return None
    return int(suspects[0])


def _detect_disagreement(draws: np.ndarray, label_count: int) -> np.ndarray:
    """For `draws` (variable, chain, draw): whether a chain lacks a common label, or stays apart."""
    variable_count, chain_count, draw_count = draws.shape
    bins = np.arange(variable_count * chain_count).reshape(-1, chain_count, 1) * label_count + draws
    counts = np.bincount(bins.ravel(), minlength=variable_count * chain_count * label_count)
    frequencies = counts.reshape(variable_count, chain_count, label_count) / draw_count
    visitor_counts = np.maximum(np.count_nonzero(frequencies, axis=1), 1)
    is_common = frequencies.sum(axis=1) >= _MIN_COMMON_FREQUENCY * visitor_counts
    return (is_common & (frequencies == 0).any(axis=1)).any(axis=1) | (split_rhat(draws) > _MAX_RHAT)
