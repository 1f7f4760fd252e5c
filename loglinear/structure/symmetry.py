"""Global relabelings that leave a model's energy unchanged, such as the spin flip of an Ising model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..kernels.gauges import COUNTS, MAGNETIZATION, ORDER
from .lowered import Lowered
from .terms import Tables, Term

_ROUNDING = 1e-14
_MAX_ANCHOR_COUNT = 256  # Variables that decide the alignment of a state.


@dataclass(frozen=True)
class LabelGroup:
    """A group of maps on label indices: the reversal `l -> K - 1 - l`, then a cyclic shift.

    Element `e` reverses if `e >= shift_count`, and shifts by `e % shift_count`. Element 0 is the identity.
    """

    label_count: int
    has_shifts: bool = False
    has_reversal: bool = False

    @property
    def shift_count(self) -> int:
        return self.label_count if self.has_shifts else 1

    @property
    def element_count(self) -> int:
        return 2 * self.shift_count if self.has_reversal else self.shift_count

    @property
    def is_trivial(self) -> bool:
        return self.element_count == 1

    def select_elements(self, uniforms: np.ndarray) -> np.ndarray:
        """Map uniform variates in [0, 1) to uniformly distributed elements."""
        return (uniforms * self.element_count).astype(np.int64)

    def invert_elements(self, elements: np.ndarray) -> np.ndarray:
        return np.where(elements >= self.shift_count, elements, -elements % self.shift_count)

    def relabel_states(self, states: np.ndarray, elements: np.ndarray) -> np.ndarray:
        """Apply `elements` (...) to label indices `states` (..., variable)."""
        if self.label_count == 2:
            return states ^ elements[..., None].astype(states.dtype)
        # Unsigned arithmetic wraps around, so `minimum` reduces a sum below 2 K modulo K.
        dtype = np.promote_types(np.min_scalar_type(2 * self.label_count), states.dtype)
        is_reversed, shifts = np.divmod(elements[..., None], self.shift_count)
        signs = np.where(is_reversed, -1, 1).astype(dtype)
        offsets = np.where(is_reversed, shifts + self.label_count - 1, shifts).astype(dtype)
        sums = states * signs
        sums += offsets
        return np.minimum(sums, sums - self.label_count).astype(states.dtype, copy=False)

    def find_alignments(self, states: np.ndarray, reference: np.ndarray) -> np.ndarray:
        """For each of `states` (..., variable), the element that maximizes its overlap with `reference`."""
        anchors = np.random.default_rng(0).choice(
            len(reference), min(len(reference), _MAX_ANCHOR_COUNT), False
        )
        labels = states[..., anchors].reshape(-1, len(anchors)).astype(np.int32)
        target = reference[anchors].astype(np.int32)
        images = [labels, self.label_count - 1 - labels] if self.has_reversal else [labels]
        overlaps = np.hstack([self._count_matches_by_shift(image, target) for image in images])
        return overlaps.argmax(axis=1).reshape(states.shape[:-1])

    def _count_matches_by_shift(self, labels: np.ndarray, target: np.ndarray) -> np.ndarray:
        if not self.has_shifts:
            return (labels == target).sum(axis=1, keepdims=True)
        row_offsets = self.label_count * np.arange(len(labels))[:, None]
        bins = (target - labels) % self.label_count + row_offsets
        return np.bincount(bins.ravel(), minlength=len(labels) * self.label_count).reshape(len(labels), -1)


def find_label_symmetry(lowered: Lowered) -> LabelGroup:
    """The relabelings that preserve the energy of every state."""
    return lowered.keep("label symmetry", partial(_find_label_symmetry, lowered))


def find_interaction_symmetry(lowered: Lowered) -> LabelGroup:
    """The relabelings that preserve every interaction. Fields and evidence may break them."""
    if lowered.spins is not None:
        return LabelGroup(2, has_reversal=True)
    return _find_invariant_group(lowered, [term for term in lowered.potentials if term.scopes.arity > 1])


def relabel_measures(lowered: Lowered, group: LabelGroup, series: np.ndarray, elements: np.ndarray) -> None:
    """Update `series` (chain, sweep, measure) in place for states relabeled by `elements` (chain, sweep)."""
    values = lowered.order.values[0]
    if lowered.order.name == "potts":
        images = group.relabel_states(np.arange(len(values), dtype=np.uint32), elements)
        series[..., MAGNETIZATION] = (values[images] * series[..., COUNTS:]).sum(axis=2)
        return
    size = lowered.domain.size
    flipped = lowered.order.flipped
    sign_sum = size if flipped is None else size - 2 * np.count_nonzero(flipped)
    for measure, weight in (MAGNETIZATION, size), (ORDER, sign_sum):
        mirrored = weight * (values[0] + values[-1]) - series[..., measure]
        series[..., measure] = np.where(elements, mirrored, series[..., measure])


def _find_label_symmetry(lowered: Lowered) -> LabelGroup:
    spins = lowered.spins
    if spins is not None and spins.is_even:
        has_field = np.abs(spins.field).max() > _ROUNDING * spins.largest
        return LabelGroup(2, has_reversal=not has_field and spins.pinned is None)
    if lowered.clamped is not None:
        return LabelGroup(lowered.labels.most)
    return _find_invariant_group(lowered, lowered.potentials)


def _find_invariant_group(lowered: Lowered, terms: Sequence[Term]) -> LabelGroup:
    """Only relabelings whose effect on the magnetization follows from a sampler's measures are included."""
    label_count = lowered.labels.most
    if not lowered.labels.shared or label_count == 1:
        return LabelGroup(label_count)
    values = lowered.order.values[0]
    counts_labels = lowered.order.name == "potts"
    has_shifts = counts_labels and all(_is_invariant(term, partial(np.roll, shift=1)) for term in terms)
    is_reversible = counts_labels or np.ptp(values + values[::-1]) <= _ROUNDING * np.abs(values).max()
    has_reversal = bool(is_reversible) and all(_is_invariant(term, np.flip) for term in terms)
    return LabelGroup(label_count, has_shifts, has_reversal)


def _is_invariant(term: Term, permute: Callable[..., np.ndarray]) -> bool:
    if not isinstance(term.values, Tables):
        return False
    tables = term.values.bank
    scale = min(1.0, np.abs(tables).max(where=tables < np.inf, initial=0))
    permuted = permute(tables, axis=tuple(range(1, tables.ndim)))
    return bool(np.allclose(tables, permuted, rtol=_ROUNDING, atol=_ROUNDING * scale))
