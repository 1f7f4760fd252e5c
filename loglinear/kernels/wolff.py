"""The cluster update of Wolff, "Collective Monte Carlo updating for spin systems" (1989).

One cluster grows from a random site and changes its label, if the Metropolis rule lets its fields. A
sweep is a number of clusters that is fixed beforehand: stopping once enough sites have moved would
favour the states that follow large clusters. Fields hold large clusters still, so with fields a sweep
ends with a Metropolis update of every site.
"""

from typing import Any, NamedTuple

import numpy as np

from .bonds import Bonds, is_content, measure, shifted
from .choices import accepts, propose
from .compiling import inline
from .gauges import Gauges
from .streams import as_exponentials, close_stream, fill_bits, open_stream, random_uniforms
from .sweeps import updates
from .vectors import WORDS, load, stack_array, store

_STOCK = 256


class WolffRule(NamedTuple):
    bonds: Bonds
    starts: np.ndarray  # (variable + 1,): where its links begin
    neighbours: np.ndarray  # (link,)
    strengths: np.ndarray  # (link,)
    clusters: np.ndarray  # (chain,): per sweep. For a trial run, 0 goes on until enough sites have moved
    grown: np.ndarray  # (chain,): counts the clusters
    gauges: Gauges
    coldness: np.ndarray  # (chain, 1): 1 / (T ln 2)


@inline
def _restock(needed: np.ndarray, stream: Any) -> Any:
    """A bond freezes if its strength times the coldness reaches the next of these."""
    bits = stack_array(_STOCK, np.int32)
    stream = fill_bits(bits, _STOCK, stream)
    for first in range(0, _STOCK, 64):
        store(needed, first, as_exponentials(load(bits, first, 64)))
    return stream


@inline
def _update_sites(rule: WolffRule, state: np.ndarray, coldness: float, stream: Any) -> Any:
    bonds, uniforms = rule.bonds, stack_array(WORDS, np.float64)
    for site in range(bonds.size):
        lane, label = 2 * site % WORDS, state[site]
        if lane == 0:
            eight, stream = random_uniforms(stream)
            store(uniforms, 0, eight)
        costs = bonds.costs[site if len(bonds.costs) > 1 else 0]
        other = propose(label, bonds.costs.shape[1], uniforms[lane])
        change = costs[other] - costs[label]
        for link in range(rule.starts[site], rule.starts[site + 1]):
            theirs = state[rule.neighbours[link]]
            change += (
                rule.strengths[link]
                * (int(label == theirs) - int(other == theirs))
                * (rule.neighbours[link] != site)
            )
        state[site] = other if accepts(change, coldness, uniforms[lane + 1]) else label
    return stream


@updates(WolffRule)
def _update(
    rule: WolffRule,
    chain: int,
    first: int,
    last: int,
    state: np.ndarray,
    saved: np.ndarray,
    tally: np.ndarray,
    scratch: np.ndarray,
) -> None:
    bonds = rule.bonds
    coldness = rule.coldness[chain, 0]
    labels = rule.bonds.costs.shape[1]
    members = scratch[: bonds.size + 1]
    inside = scratch[bonds.size + 1 :].view(np.uint8)
    uniforms, needed = stack_array(WORDS, np.float64), stack_array(_STOCK, np.float32)
    stream, used, clusters, moved = open_stream(saved), _STOCK, 0, 0
    while clusters < rule.clusters[chain] if rule.clusters[chain] else moved < bonds.size:
        eight, stream = random_uniforms(stream)
        store(uniforms, 0, eight)
        members[0], shift = int(uniforms[0] * bonds.size), propose(0, labels, uniforms[1])
        inside[members[0]], count, visited = 1, 1, 0
        while visited < count:
            site, visited = members[np.uint64(visited)], visited + 1
            for link in range(rule.starts[site], rule.starts[site + np.uint32(1)]):
                if used == _STOCK:
                    stream, used = _restock(needed, stream), 0
                other, strength = rule.neighbours[link], rule.strengths[link]
                frozen = is_content(strength, state[site], state[other])
                joins = frozen & (abs(strength) * coldness >= needed[np.uint64(used)]) & (inside[other] == 0)
                members[np.uint64(count)] = other  # It stays only if the count moves on.
                inside[other] |= joins
                count, used = count + joins, used + 1
        change = 0.0
        for site in members[: count * bonds.has_costs]:
            costs = bonds.costs[site if len(bonds.costs) > 1 else 0]
            change += costs[shifted(state[site], shift, labels)] - costs[state[site]]
        shift *= change <= 0 or accepts(change, coldness, uniforms[2])
        for site in members[:count]:
            state[site], inside[site] = shifted(state[site], shift, labels), 0
        clusters, moved = clusters + 1, moved + count
    close_stream(saved, _update_sites(rule, state, coldness, stream) if bonds.has_costs else stream)
    rule.grown[chain] += clusters
    measure(bonds, rule.gauges, state, tally)
