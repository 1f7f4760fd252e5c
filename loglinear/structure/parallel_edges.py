"""Summing the tables of edges that join the same two nodes. Only their sum need suit a cut or a move."""

from dataclasses import replace

import numpy as np
lazy from scipy.sparse import csr_array

from .pairwise import Pairwise
from .potentials import times

_MAX_DEFAULT_ENTRIES = 2**24  # Of all the tables, up to which parallel edges are always summed.
_SMALL_TABLE_ENTRIES = 16  # A table this small takes about as much memory as its edge.
_MAX_COMPARED_TABLES = 16  # Up to this many distinct tables, equal combinations of them are detected.
_RATIO_DECIMALS = 14  # Combinations whose weight ratios agree to this many decimals are equal.


def has_parallel_edges(ends: np.ndarray, size: int) -> bool:
    return not np.diff(np.sort(_encode_pairs(ends, size))).all()


def merge_small(model: Pairwise) -> Pairwise:
    """One edge per pair of nodes if that takes little memory, and otherwise `model`."""
    entry_count = model.tables[:1].size
    is_small = entry_count <= _SMALL_TABLE_ENTRIES or len(model.ends) * entry_count <= _MAX_DEFAULT_ENTRIES
    if not is_small or not has_parallel_edges(model.ends, model.size):
        return model
    ends, pair_indices = _group_pairs(model)
    tables = times(model.weights[:, None, None], model.tables[model.which])
    is_reversed = model.ends[:, 0] > model.ends[:, 1]
    sums = np.zeros((len(ends), *tables.shape[1:]))
    np.add.at(sums, pair_indices, np.where(is_reversed[:, None, None], tables.swapaxes(1, 2), tables))
    return replace(model, ends=ends, tables=sums, which=np.arange(len(sums)), weights=np.ones(len(sums)))


class EdgeSums:
    """The table of pair `p` is `norms[p] * (combinations[combination_indices[p]] @ tables)`."""

    def __init__(self, model: Pairwise) -> None:
        self._model = model
        self._ends, pair_indices = _group_pairs(model)
        oriented = np.concatenate([model.tables, model.tables.swapaxes(1, 2)])
        is_reversed = model.ends[:, 0] > model.ends[:, 1]
        is_reversed &= (model.tables != model.tables.swapaxes(1, 2)).any(axis=(1, 2))[model.which]
        used, table_indices = np.unique(
            np.where(is_reversed, model.which + len(model.tables), model.which), return_inverse=True
        )
        self._tables = oriented[used].reshape(len(used), -1)
        self._combinations = csr_array((model.weights, (pair_indices, table_indices)))
        self._combination_indices = np.arange(len(self._ends))
        self._norms = np.ones(len(self._ends))
        if len(used) <= _MAX_COMPARED_TABLES and np.isfinite(self._tables).all():
            weights = self._combinations.toarray()
            self._norms = np.abs(weights).max(axis=1)
            ratios = weights / np.where(self._norms > 0, self._norms, 1)[:, None]
            _, first_indices, self._combination_indices = np.unique(
                ratios.round(_RATIO_DECIMALS), axis=0, return_index=True, return_inverse=True
            )
            self._combinations = csr_array(ratios[first_indices])

    @property
    def entry_count(self) -> int:
        """Of the tables that `merge_edges` builds."""
        return self._combinations.shape[0] * self._tables.shape[1]

    def merge_edges(self) -> Pairwise:
        """The model with one edge per pair of nodes."""
        tables = self._combinations @ self._tables
        return self._build_model(self._ends, tables, self._combination_indices, self._norms)

    def rebase_tables(self) -> Pairwise | None:
        """With two distinct tables: the model in terms of its two most extreme sums; otherwise None.

        Every pair's table is a combination of those with weights that are not negative, so they are metrics
        exactly if all the sums are. It takes two tables however many pairs there are.
        """
        if len(self._tables) != 2 or not np.isfinite(self._tables).all():
            return None
        combinations = self._combinations.toarray()
        directions = combinations @ [1, 1j]
        angles = np.angle(directions * directions.sum().conjugate())
        if not 0 < np.ptp(angles) < np.pi:
            return None
        extremes = combinations[[angles.argmin(), angles.argmax()]]
        weights = np.linalg.solve(extremes.T, combinations.T).clip(min=0)[:, self._combination_indices]
        table_indices = np.repeat([0, 1], len(self._ends))
        ends = np.tile(self._ends, (2, 1))
        return self._build_model(
            ends, extremes @ self._tables, table_indices, (weights * self._norms).ravel()
        )

    def _build_model(
        self, ends: np.ndarray, tables: np.ndarray, table_indices: np.ndarray, weights: np.ndarray
    ) -> Pairwise:
        tables = tables.reshape(-1, *self._model.tables.shape[1:])
        return replace(self._model, ends=ends, tables=tables, which=table_indices, weights=weights)


def _encode_pairs(ends: np.ndarray, size: int) -> np.ndarray:
    first, second = ends.T
    return np.minimum(first, second) * size + np.maximum(first, second)


def _group_pairs(model: Pairwise) -> tuple[np.ndarray, np.ndarray]:
    """The distinct pairs of nodes, shape (pair, 2) with the lower node first, and each edge's pair."""
    keys, pair_indices = np.unique(_encode_pairs(model.ends, model.size), return_inverse=True)
    return np.column_stack(np.divmod(keys, model.size)), pair_indices
