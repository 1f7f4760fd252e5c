"""A pairwise model laid out for the two kernels for many labels."""

import math

import numpy as np

from ..kernels.few_labels import SITES, FewLabelRule
from ..kernels.gauges import Gauges
from ..kernels.many_labels import BATCH, LANES, ManyLabelRule, Rows
from ..kernels.slots import count_slots, fill_slots
from ..runtime.checks import read_only
from ..runtime.memory import aligned, aligned_zeros
from .colouring import batch_starts, grouped
from .pairwise import Pairwise
from .terms import Targets


def few_label_rule(model: Pairwise, gauges: Gauges) -> tuple[FewLabelRule, np.ndarray, np.ndarray]:
    """The rule without its temperatures, where each variable is stored, and the colour of each slice."""
    links = model.links
    tables, table_of = model.oriented
    labels = model.costs.shape[1]
    bounds = np.r_[batch_starts(links.colours, SITES), model.size]
    firsts, seen = bounds[:-1], np.empty(len(tables), np.int64)
    places = np.arange(model.size) + np.repeat(SITES * np.arange(len(firsts)) - firsts, np.diff(bounds))
    widths = np.zeros((len(firsts), len(tables)), np.int64)
    count_slots(bounds, links.starts, table_of, widths, seen)
    first_slots = np.r_[0, np.cumsum(widths)]
    slots, neighbours = (np.zeros((first_slots[-1], columns), np.uint32) for columns in (4, SITES))
    weights = np.zeros((first_slots[-1] + 1, SITES))
    by_link = links.starts, links.neighbours, table_of, links.edges, model.weights
    used = fill_slots(bounds, first_slots, by_link, places, (slots, neighbours, weights), seen)
    # Tables and weights share the unit, so that neither leaves the range of float32.
    unit, scale = _power_of_two(model.reach), _power_of_two(np.abs(tables).max(initial=0))

    def by_slice(values: np.ndarray) -> np.ndarray:
        spread = np.zeros((SITES * len(firsts), *values.shape[1:]), values.dtype)
        spread[places] = values[links.order]
        return spread.reshape(len(firsts), SITES, *values.shape[1:])

    lowest = model.lowest_costs[:, None]
    costs = (model.costs - lowest) / unit
    costs = by_slice(costs).swapaxes(1, 2) if len(costs) > 1 else np.repeat(costs[..., None], SITES, axis=2)
    tables = np.pad(tables / scale, [(0, 0), (0, SITES - labels), (0, SITES - labels)])
    split_tables, split_costs = _in_two_parts(tables), _in_two_parts(costs)
    parts = 2 if split_tables[1].any() or split_costs[1].any() else 1
    rule = FewLabelRule(
        labels=(0,) * labels,
        parts=(0,) * parts,
        slot_starts=np.r_[0, np.cumsum(widths.sum(axis=1))].astype(np.uint32),
        slots=slots,
        neighbours=neighbours,
        weights=aligned(weights[:used] * (scale / unit)),
        tables=aligned(split_tables[:parts].swapaxes(0, 1)),
        costs=aligned(split_costs[:parts]),
        members=np.column_stack(
            [_as_bits(by_slice(each)) for each in (gauges.signs != 0, gauges.signs < 0)]
        ).astype(np.uint64),
        unit=unit,
        constant=float(lowest.sum() * (model.size // len(lowest))),
        gauges=gauges,
        coldness=np.empty((0, 1)),
    )
    return rule, places[links.numbers], links.colours[firsts]


def many_label_rule(
    model: Pairwise, gauges: Gauges, counts: np.ndarray, single_precision: bool
) -> tuple[ManyLabelRule, np.ndarray, np.ndarray]:
    """As `few_label_rule`, with the colour of each batch."""
    links = model.links
    tables, table_of = model.oriented
    labels = model.costs.shape[1]
    parts = min(-(-labels // LANES), 4)
    padding, order, owners = -labels % (parts * LANES), links.order, links.owners
    starts, earlier_first = grouped(2 * owners + (links.neighbours > owners), 2 * model.size)
    weights = np.tile(model.weights, 2)[links.edges][earlier_first]
    nothing = np.empty(0)
    rows = np.ascontiguousarray(tables.swapaxes(1, 2)).reshape(-1, labels)
    exact = Rows(
        read_only(np.ascontiguousarray(model.costs)), rows, weights, nothing, nothing, nothing, 0.0, 0.0
    )
    if model.data is not None and isinstance(values := model.data.values, Targets):
        targets, pulls = (
            np.broadcast_to(each, model.size)[order] for each in (values.target, model.data.multiplier)
        )
        power, cap = float(values.distance.power), values.distance.cap
        exact = exact._replace(targets=targets, pulls=pulls, labels=values.labels, power=power, cap=cap)
    dtype = np.float32 if single_precision and _data_term_suits_float32(exact) else np.float64
    unit = _power_of_two(model.reach) if dtype is np.float32 else 1.0
    scale = _power_of_two(np.abs(rows).max(where=rows < np.inf, initial=0))
    cost_rows = order if len(model.costs) > 1 else np.zeros_like(order)
    costs = aligned_zeros((len(model.costs), labels + padding), dtype)
    costs[:, labels:], step = np.inf, 1 + 2**15 // labels
    for first in range(0, len(costs), step):  # In pieces that stay in the cache.
        some = cost_rows[: len(costs)][first : first + step]
        with np.errstate(over="ignore"):
            costs[first : first + step, :labels] = (model.costs[some] - model.lowest_costs[some, None]) * (
                1 / unit
            )
    quick = exact._replace(
        costs=costs,
        tables=_rounded(np.pad(rows / scale, [(0, 0), (0, padding)]), dtype),
        weights=_rounded(weights * (scale / unit), dtype),
        targets=_rounded(exact.targets, dtype),
        pulls=_rounded(exact.pulls / unit, dtype),
        labels=_rounded(np.pad(exact.labels, (0, padding)), dtype),
    )
    batches = batch_starts(links.colours, BATCH)
    rule = ManyLabelRule(
        parts=(0,) * parts,
        batches=np.r_[batches, model.size],
        starts=starts[::2].astype(np.uint32),
        earlier=starts[1::2].astype(np.uint32),
        neighbours=links.neighbours[earlier_first].astype(np.uint32),
        first_rows=(table_of[earlier_first] * labels).astype(np.uint32),
        counts=counts[order],
        cost_rows=cost_rows.astype(np.uint32),
        exact=exact,
        quick=quick,
        unit=unit,
        gauges=gauges._replace(sets=gauges.sets[order], signs=gauges.signs[order]),
        metropolis=False,
        coldness=np.empty((0, 1)),
    )
    return rule, links.numbers, links.colours[batches]


def _data_term_suits_float32(rows: Rows) -> bool:
    """Labels must stay exact, and each target must be among them, where its distance is small."""
    if not len(rows.targets):
        return True
    low, high = rows.labels.min(), rows.labels.max()
    near = low - (high - low) <= rows.targets.min() and rows.targets.max() <= high + (high - low)
    return bool(
        near
        and rows.pulls.min() >= 0
        and (rows.labels == rows.labels.round()).all()
        and max(-low, high) <= 4096
    )


def _power_of_two(size: float) -> float:
    """One near `size`: dividing by it rounds nothing."""
    return math.ldexp(1, math.frexp(size)[1])


def _rounded(values: np.ndarray, dtype: type = np.float32) -> np.ndarray:
    with np.errstate(over="ignore"):  # What overflows could never be drawn anyway.
        return aligned(values.astype(dtype))


def _in_two_parts(values: np.ndarray) -> np.ndarray:
    """float32 arrays that add up to `values`, on a new first axis."""
    leading = _rounded(values)
    rest = np.subtract(values, leading, out=np.zeros(values.shape), where=leading < np.inf)
    return np.stack([leading, _rounded(rest)])


def _as_bits(flags: np.ndarray) -> np.ndarray:
    return np.packbits(flags, axis=1, bitorder="little").view("<u2")[:, 0].astype(np.int64)
