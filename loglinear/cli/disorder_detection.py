"""Recognizing samples of a spin glass, whose couplings have both signs, and inferring its lattice.

Both use per-bond statistics with mean 0 under a null hypothesis: the pseudolikelihood score of a model with
one coupling, and the test of conditional independence of Mantel and Haenszel, "Statistical aspects of the
analysis of data from retrospective studies of disease" (1959).
"""

import numpy as np

from ..domains import Grid
from .lattice_detection import LatticeChoice, UniformModel, build_grid, find_neighbors

_BLOCK_COUNT = 8  # Block means absorb the autocorrelation of successive samples.
_MIN_BLOCK_SIZE = 2
_MAX_SAMPLE_COUNT = 2**13
_MAX_TESTED_CELLS = 2**18  # Sites times samples, for one test.
_MIN_VARIANCE_RATIO = 2.0  # Of the variance between bonds to that within bonds, in the limit of many bonds.
_MIN_SPREAD = 0.75  # The standard deviation of the couplings, relative to their mean.
_MIN_SCORE = 0.03  # Frozen samples have scores that are constant but negligible.
_SIGNIFICANT_Z = 4.0


def has_mixed_signs(states: np.ndarray, model: UniformModel) -> bool:
    """Whether the couplings of binary `states` (sample, *shape) vary about as much as their mean, or more."""
    rows = _select_samples(states)
    block_size = len(rows) // _BLOCK_COUNT
    if block_size < _MIN_BLOCK_SIZE:
        return False
    rows = rows[: block_size * _BLOCK_COUNT]
    sites = _limit_sites(np.arange(model.grid.size), len(rows))
    neighbors = find_neighbors(model.grid, sites)
    neighbor_spins = (2 * rows[:, neighbors].astype(np.int8) - 1) * (neighbors >= 0)
    coupling = model.weights[0] / 2
    means = np.tanh(coupling * neighbor_spins.sum(axis=1) + (model.weights[2] - model.weights[1]) / 2)
    residuals = (2.0 * rows[:, sites] - 1 - means).astype(np.float32)
    scores = (residuals[:, None] * neighbor_spins).reshape(_BLOCK_COUNT, block_size, *neighbors.shape)
    block_means = scores.mean(axis=1)[:, neighbors >= 0]
    if not block_means.size:
        return False
    between = np.mean(block_means.mean(axis=0) ** 2)
    within = block_means.var(axis=0, ddof=1).mean() / _BLOCK_COUNT
    if between <= within * (_MIN_VARIANCE_RATIO + _SIGNIFICANT_Z * np.sqrt(4 / block_means.shape[1])):
        return False
    # One Newton step from the common coupling estimates each bond's own.
    threshold = _MIN_SPREAD * abs(coupling) * np.mean(1 - means**2)
    return bool(np.sqrt(between - within) > max(threshold, _MIN_SCORE))


def detect_disordered_lattice(
    states: np.ndarray, periodic: bool | None, is_triangular: bool | None
) -> LatticeChoice:
    """As `detect_uniform_model`, for binary states with a coupling per bond."""
    shape = states.shape[1:]
    rows = _select_samples(states)
    # This grid has the bonds of every candidate. A periodic axis of length 2 would repeat its bonds.
    grid = build_grid(shape, [length > 2 for length in shape], is_triangular=len(shape) == 2)

    def measure_axes(crosses_boundary: bool) -> np.ndarray:
        return np.concatenate(
            [_measure_dependence(rows, grid, axis, crosses_boundary) for axis in range(len(shape))]
        )

    interior = measure_axes(crosses_boundary=False)
    if is_triangular is None:
        is_triangular = _decide_presence(_measure_dependence(rows, grid, 2, crosses_boundary=False), interior)
    if periodic is None:
        periodic = _decide_presence(measure_axes(crosses_boundary=True), interior)
    grid = build_grid(shape, bool(periodic), bool(is_triangular))
    return LatticeChoice(
        grid, True, is_lattice_ambiguous=is_triangular is None, is_boundary_ambiguous=periodic is None
    )


def _select_samples(states: np.ndarray) -> np.ndarray:
    return states[:: 1 + len(states) // _MAX_SAMPLE_COUNT].reshape(-1, states[0].size)


def _limit_sites(sites: np.ndarray, sample_count: int) -> np.ndarray:
    count = min(len(sites), _MAX_TESTED_CELLS // sample_count)
    return np.random.default_rng(0).choice(sites, count, replace=False)


def _measure_dependence(rows: np.ndarray, grid: Grid, direction: int, crosses_boundary: bool) -> np.ndarray:
    """For bonds along `grid.offsets[direction]`, a statistic with mean 0 if the bond is absent.

    It is the squared covariance of the two sites given the first site's other neighbors, minus its variance.
    """
    is_interior = np.zeros(grid.shape, bool)
    is_interior[Grid(grid.shape).span(grid.offsets[direction])] = True
    sites = _limit_sites(np.flatnonzero(is_interior != crosses_boundary), len(rows))
    sites = sites[find_neighbors(grid, sites)[direction] >= 0]
    neighbors = find_neighbors(grid, sites)

    keys = np.tile(np.arange(len(sites)), (len(rows), 1))
    for positions in np.delete(neighbors, direction, axis=0):
        keys = 2 * keys + np.where(positions >= 0, rows[:, positions], 0)
    distinct_keys, strata, sizes = np.unique(keys.ravel(), return_inverse=True, return_counts=True)
    site_labels = rows[:, sites].ravel()
    neighbor_labels = rows[:, neighbors[direction]].ravel()
    site_totals = np.bincount(strata, site_labels)
    neighbor_totals = np.bincount(strata, neighbor_labels)
    expected = site_totals * neighbor_totals / sizes
    variances = expected * (1 - site_totals / sizes) * (sizes - neighbor_totals) / np.maximum(sizes - 1, 1)

    bonds = distinct_keys >> (len(neighbors) - 1)
    covariances = np.bincount(bonds, np.bincount(strata, site_labels & neighbor_labels) - expected)
    return covariances**2 - np.bincount(bonds, variances)


def _decide_presence(candidate: np.ndarray, interior: np.ndarray) -> bool | None:
    """Whether the candidate bonds are about as dependent as interior bonds. None if the noise hides it."""
    if not (len(candidate) and len(interior)):
        return None
    standard_error = candidate.std() / np.sqrt(len(candidate))
    if candidate.mean() > max(interior.mean() / 4, 2 * standard_error):
        return True
    difference_error = np.hypot(standard_error, interior.std() / np.sqrt(min(len(interior), len(candidate))))
    return False if interior.mean() - candidate.mean() > 2 * difference_error else None
