"""Removing large constant offsets from features.

An offset cancels between the energy and log Z, so it changes no probability. In floating point it would
cancel the feature's significant digits too.
"""

import copy
from dataclasses import replace

import numpy as np

from ..domains import Labels
from ..features.functions import Function, Negated, Product
from ..structure.terms import Tables, Targets, Term
from .examples import Example
from .gaps import Gaps, compute_label_spacing, measure_gaps
from .rules import Rules, name_weights

_MAX_OFFSET_PER_GAP = 1e3
_MAX_SPACINGS_PER_LABEL = 100
_MAX_OFFSET_BITS = 50  # Of the 53 in a float64.


def center_features(example: Example) -> tuple[Example, list[Gaps]]:
    """An example with the same distribution at any weights and no large offsets; the gaps of its terms."""
    model = example.model
    labels = model.lowered.labels
    original_terms = model.lowered_features.terms
    terms = [_tabulate_uneven_distances(term, labels) for term in original_terms]
    gaps = [measure_gaps(term, labels, example.states[0]) for term in terms]
    terms = list(map(_subtract_offsets, terms, gaps, strict=True))
    if all(term is original for term, original in zip(terms, original_terms, strict=True)):
        return example, gaps
    centered = copy.copy(model)
    centered._terms = terms
    return replace(example, model=centered.with_weights(model.weights)), gaps


def check_product_precision(example: Example, rules: Rules) -> None:
    """Raise ValueError if an offset of the labels rounds away the interaction in a free `product`."""
    model = example.model
    is_product = np.repeat(
        [_is_product(feature.function) for feature in model.features],
        [np.size(feature.weight) for feature in model.features],
    )
    labels = model.lowered.labels
    if not (is_product & rules.free).any() or not labels.shared or labels.most < 2:
        return
    values = labels.table[0].astype(float)
    offset = np.abs(values).min()
    offset_bits = np.log2(max(offset / np.ptp(values), 1))
    for term in model.lowered_features.terms:
        indices = term.slots[is_product[term.slots] & rules.free[term.slots]]
        if len(indices) and term.scopes.arity * offset_bits > _MAX_OFFSET_BITS:
            raise ValueError(
                f"cannot learn {name_weights(model, indices)}: the product of {term.scopes.arity} labels "
                f"near {offset:g} loses their interaction in float64; subtract the offset from the labels"
            )


def _is_product(function: Function) -> bool:
    return _is_product(function.function) if isinstance(function, Negated) else isinstance(function, Product)


def _tabulate_uneven_distances(term: Term, labels: Labels) -> Term:
    """Use tables for distances to targets if a label or a target is far from the other labels."""
    values = term.values
    if not isinstance(values, Targets):
        return term
    extent = np.ptp(np.concatenate([values.labels, values.target]))
    if extent <= _MAX_SPACINGS_PER_LABEL * len(values.labels) * compute_label_spacing(values):
        return term
    return replace(term, values=term.tables(labels))


def _subtract_offsets(term: Term, gaps: Gaps) -> Term:
    tables = term.values
    if not isinstance(tables, Tables):
        return term
    has_offset = (np.abs(gaps.observed) > _MAX_OFFSET_PER_GAP * gaps.sizes) | np.isinf(gaps.sizes)
    table_indices, offsets, has_offset = np.broadcast_arrays(tables.which, gaps.observed, has_offset)
    if not offsets[has_offset].any():
        return term
    table_offsets = np.zeros(len(tables.bank))
    table_offsets[table_indices[has_offset]] = offsets[has_offset]
    centered = tables.bank - table_offsets.reshape(-1, *[1] * term.scopes.arity)
    return replace(term, values=replace(tables, bank=centered))
